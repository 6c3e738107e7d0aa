#-------------------------------------------------------------------------
#
# Makefile--
#    Makefile for access/undo/storage
#
# IDENTIFICATION
#    src/backend/access/undo/storage/Makefile
#
#-------------------------------------------------------------------------

subdir = src/backend/access/undo/storage
top_builddir = ../../../../..
include $(top_builddir)/src/Makefile.global

OBJS = \
	undo_append.o \
	undo_horizons.o \
	undo_ledger.o \
	undo_meta.o \
	undo_page.o \
	undo_read.o \
	undo_scan.o \
	undo_segment.o

include $(top_srcdir)/src/backend/common.mk
