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

SUBDIRS = cleaner format maintenance mvcc read write

OBJS = \
	zheap_decode.o \
	zheap_handler.o \
	zheap_xlog.o

include $(top_srcdir)/src/backend/common.mk
