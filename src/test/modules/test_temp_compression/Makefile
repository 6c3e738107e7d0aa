# src/test/modules/test_temp_compression/Makefile

PGFILEDESC = "test_temp_compression - test code for compressed temporary files"

MODULE_big = test_temp_compression
OBJS = \
	$(WIN32RES) \
	buffile_faults.o \
	buffile_model.o \
	cancel_at_close.o \
	usual_plans.o

EXTENSION = test_temp_compression
DATA = test_temp_compression--1.0.sql

REGRESS = settings buffile explain_temp
TAP_TESTS = 1

EXTRA_INSTALL = contrib/amcheck
EXTRA_CLEAN = fuzz_temp_frame$(X)

subdir = src/test/modules/test_temp_compression
top_builddir = ../../../..
include $(top_builddir)/src/Makefile.global
include $(top_srcdir)/contrib/contrib-global.mk

# required for 004_core_regress.pl
REGRESS_SHLIB = $(abs_top_builddir)/src/test/regress/regress$(DLSUFFIX)
export REGRESS_SHLIB

# The decoder is compiled again, so that only it needs the sanitizers.
fuzz_temp_frame$(X): fuzz_temp_frame.c \
		$(top_srcdir)/src/backend/storage/tempcompress/temp_dictionary.c \
		$(top_srcdir)/src/backend/storage/tempcompress/temp_frame.c \
		$(top_srcdir)/src/backend/storage/tempcompress/temp_zstd.c \
		$(top_srcdir)/src/common/pg_lzcompress.c | submake-libpgport
	$(CC) $(CFLAGS) -fsanitize=address,undefined -fno-sanitize-recover=all \
		-DFRONTEND $(CPPFLAGS) $^ $(LDFLAGS) $(LDFLAGS_EX) $(LIBS) -o $@

.PHONY: fuzz
fuzz: fuzz_temp_frame$(X)
	./$< $(FUZZ_ARGS)
