#-------------------------------------------------------------------------
#
# Makefile--
#    Makefile for access/zheap/mvcc
#
# IDENTIFICATION
#    src/backend/access/zheap/mvcc/Makefile
#
#-------------------------------------------------------------------------

subdir = src/backend/access/zheap/mvcc
top_builddir = ../../../../..
include $(top_builddir)/src/Makefile.global

OBJS = \
	zheap_bookmark.o \
	zheap_bulk.o \
	zheap_chain.o \
	zheap_history.o \
	zheap_hold.o \
	zheap_locker.o \
	zheap_origin.o \
	zheap_pending.o \
	zheap_predicate.o \
	zheap_removable.o \
	zheap_roster.o \
	zheap_settled.o \
	zheap_summary.o \
	zheap_version.o \
	zheap_view.o \
	zheap_walk.o

include $(top_srcdir)/src/backend/common.mk
