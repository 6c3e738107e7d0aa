#-------------------------------------------------------------------------
#
# Makefile--
#    Makefile for access/zheap
#
# IDENTIFICATION
#    src/backend/access/zheap/Makefile
#
#-------------------------------------------------------------------------

subdir = src/backend/access/zheap
top_builddir = ../../../..
include $(top_builddir)/src/Makefile.global

OBJS = \
	zheap_apply.o \
	zheap_batch.o \
	zheap_chain.o \
	zheap_claim.o \
	zheap_delta.o \
	zheap_edit.o \
	zheap_estimate.o \
	zheap_fetch.o \
	zheap_form.o \
	zheap_handler.o \
	zheap_history.o \
	zheap_index.o \
	zheap_index_delete.o \
	zheap_insert.o \
	zheap_load.o \
	zheap_lock.o \
	zheap_locker.o \
	zheap_logical.o \
	zheap_options.o \
	zheap_page.o \
	zheap_place.o \
	zheap_predicate.o \
	zheap_prune.o \
	zheap_revert.o \
	zheap_rewrite.o \
	zheap_row.o \
	zheap_sample.o \
	zheap_scan.o \
	zheap_slot.o \
	zheap_space.o \
	zheap_truncate.o \
	zheap_update.o \
	zheap_vacuum.o \
	zheap_version.o \
	zheap_view.o \
	zheap_visit.o \
	zheap_walk.o \
	zheap_xlog.o

include $(top_srcdir)/src/backend/common.mk
