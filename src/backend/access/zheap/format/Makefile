#-------------------------------------------------------------------------
#
# Makefile--
#    Makefile for access/zheap/format
#
# IDENTIFICATION
#    src/backend/access/zheap/format/Makefile
#
#-------------------------------------------------------------------------

subdir = src/backend/access/zheap/format
top_builddir = ../../../../..
include $(top_builddir)/src/Makefile.global

OBJS = \
	zheap_apply.o \
	zheap_delta.o \
	zheap_page.o \
	zheap_row.o

include $(top_srcdir)/src/backend/common.mk
