#-------------------------------------------------------------------------
#
# Makefile--
#    Makefile for access/zheap/write
#
# IDENTIFICATION
#    src/backend/access/zheap/write/Makefile
#
#-------------------------------------------------------------------------

subdir = src/backend/access/zheap/write
top_builddir = ../../../../..
include $(top_builddir)/src/Makefile.global

OBJS = \
	zheap_backlog.o \
	zheap_batch.o \
	zheap_claim.o \
	zheap_defer.o \
	zheap_edit.o \
	zheap_entry.o \
	zheap_form.o \
	zheap_holder.o \
	zheap_insert.o \
	zheap_load.o \
	zheap_lock.o \
	zheap_log.o \
	zheap_logical.o \
	zheap_map.o \
	zheap_notes.o \
	zheap_options.o \
	zheap_pack.o \
	zheap_place.o \
	zheap_prune.o \
	zheap_queue.o \
	zheap_rekey.o \
	zheap_revert.o \
	zheap_roles.o \
	zheap_share.o \
	zheap_space.o \
	zheap_update.o

include $(top_srcdir)/src/backend/common.mk
