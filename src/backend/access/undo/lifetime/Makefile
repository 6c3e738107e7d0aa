#-------------------------------------------------------------------------
#
# Makefile--
#    Makefile for access/undo/lifetime
#
# IDENTIFICATION
#    src/backend/access/undo/lifetime/Makefile
#
#-------------------------------------------------------------------------

subdir = src/backend/access/undo/lifetime
top_builddir = ../../../../..
include $(top_builddir)/src/Makefile.global

OBJS = \
	undo_clock.o \
	undo_history.o \
	undo_holder.o \
	undo_horizon.o \
	undo_limit.o \
	undo_pool.o \
	undo_retention.o \
	undo_snapshots.o \
	undo_status.o \
	undo_temp.o \
	undo_times.o \
	undo_xact.o

include $(top_srcdir)/src/backend/common.mk
