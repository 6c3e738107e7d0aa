#-------------------------------------------------------------------------
#
# Makefile--
#    Makefile for access/zheap/cleaner
#
# IDENTIFICATION
#    src/backend/access/zheap/cleaner/Makefile
#
#-------------------------------------------------------------------------

subdir = src/backend/access/zheap/cleaner
top_builddir = ../../../../..
include $(top_builddir)/src/Makefile.global

OBJS = \
	zheap_debt.o \
	zheap_launcher.o \
	zheap_old_keys.o \
	zheap_recycle.o \
	zheap_retail.o \
	zheap_round.o \
	zheap_shield.o \
	zheap_shrink.o \
	zheap_tail.o \
	zheap_tally.o \
	zheap_tidy.o \
	zheap_worker.o

include $(top_srcdir)/src/backend/common.mk
