# src/test/modules/test_am_extension/Makefile

PGFILEDESC = "test_am_extension - tests of what core offers to methods unlike heap"

MODULE_big = test_am_extension
OBJS = \
	$(WIN32RES) \
	batches.o \
	bitmap.o \
	entries.o \
	methods.o \
	toast.o

REGRESS = bitmap methods entries batches toast

subdir = src/test/modules/test_am_extension
top_builddir = ../../../..
include $(top_builddir)/src/Makefile.global
include $(top_srcdir)/contrib/contrib-global.mk
