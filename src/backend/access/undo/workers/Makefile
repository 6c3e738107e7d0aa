#-------------------------------------------------------------------------
#
# Makefile--
#    Makefile for access/undo/workers
#
# IDENTIFICATION
#    src/backend/access/undo/workers/Makefile
#
#-------------------------------------------------------------------------

subdir = src/backend/access/undo/workers
top_builddir = ../../../../..
include $(top_builddir)/src/Makefile.global

OBJS = \
	undo_discard.o \
	undo_outline.o \
	undo_proof.o \
	undo_queue.o \
	undo_rollback.o \
	undo_settle.o \
	undo_standby.o \
	undo_survey.o \
	undo_visit.o \
	undo_worker.o

include $(top_srcdir)/src/backend/common.mk
