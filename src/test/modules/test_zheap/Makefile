# src/test/modules/test_zheap/Makefile

PGFILEDESC = "test_zheap - fuzzers for zheap and undo"

MODULE_big = test_zheap
OBJS = \
	$(WIN32RES) \
	damage.o \
	fuzz_page.o \
	fuzz_row.o \
	fuzz_table.o \
	fuzz_wal.o \
	outsider.o \
	trial.o

EXTENSION = test_zheap
DATA = test_zheap--1.0.sql

TAP_TESTS = 1

EXTRA_INSTALL = contrib/amcheck contrib/pageinspect contrib/pg_walinspect \
	contrib/pgrowlocks contrib/pgstattuple

subdir = src/test/modules/test_zheap
top_builddir = ../../../..
include $(top_builddir)/src/Makefile.global
include $(top_srcdir)/contrib/contrib-global.mk
