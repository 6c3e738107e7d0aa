#-------------------------------------------------------------------------
#
# Makefile--
#    Makefile for access/zheap/maintenance
#
# IDENTIFICATION
#    src/backend/access/zheap/maintenance/Makefile
#
#-------------------------------------------------------------------------

subdir = src/backend/access/zheap/maintenance
top_builddir = ../../../../..
include $(top_builddir)/src/Makefile.global

OBJS = \
	zheap_estimate.o \
	zheap_index_build.o \
	zheap_index_delete.o \
	zheap_planner.o \
	zheap_rewrite.o \
	zheap_stale.o \
	zheap_storage.o \
	zheap_sweep.o \
	zheap_truncate.o \
	zheap_vacuum.o \
	zheap_visit.o

include $(top_srcdir)/src/backend/common.mk
