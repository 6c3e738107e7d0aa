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

SUBDIRS = lifetime storage workers

OBJS = \
	undo_startup.o \
	undo_xlog.o

include $(top_srcdir)/src/backend/common.mk
