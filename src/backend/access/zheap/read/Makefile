#-------------------------------------------------------------------------
#
# Makefile--
#    Makefile for access/zheap/read
#
# IDENTIFICATION
#    src/backend/access/zheap/read/Makefile
#
#-------------------------------------------------------------------------

subdir = src/backend/access/zheap/read
top_builddir = ../../../../..
include $(top_builddir)/src/Makefile.global

OBJS = \
	zheap_analyze.o \
	zheap_bitmap.o \
	zheap_changes.o \
	zheap_deform.o \
	zheap_fetch.o \
	zheap_index_fetch.o \
	zheap_refetch.o \
	zheap_sample.o \
	zheap_scan.o \
	zheap_slot.o \
	zheap_toast.o

include $(top_srcdir)/src/backend/common.mk
