#-------------------------------------------------------------------------
#
# Makefile--
#    Makefile for access/undo
#
# IDENTIFICATION
#    src/backend/access/undo/Makefile
#
#-------------------------------------------------------------------------

subdir = src/backend/access/undo
top_builddir = ../../../..
include $(top_builddir)/src/Makefile.global

OBJS = \
	undo_append.o \
	undo_discard.o \
	undo_holder.o \
	undo_horizon.o \
	undo_ledger.o \
	undo_limit.o \
	undo_pool.o \
	undo_queue.o \
	undo_read.o \
	undo_retention.o \
	undo_rollback.o \
	undo_scan.o \
	undo_segment.o \
	undo_startup.o \
	undo_survey.o \
	undo_temp.o \
	undo_visit.o \
	undo_worker.o \
	undo_xact.o \
	undo_xlog.o

include $(top_srcdir)/src/backend/common.mk
