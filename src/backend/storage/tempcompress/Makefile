# src/backend/storage/tempcompress/Makefile

subdir = src/backend/storage/tempcompress
top_builddir = ../../../..
include $(top_builddir)/src/Makefile.global

OBJS = \
	temp_cache.o \
	temp_chain.o \
	temp_compression.o \
	temp_compressor.o \
	temp_dictionary.o \
	temp_error.o \
	temp_file.o \
	temp_frame.o \
	temp_map.o \
	temp_read.o \
	temp_segment.o \
	temp_share.o \
	temp_space.o \
	temp_store.o \
	temp_write.o \
	temp_zstd.o

include $(top_srcdir)/src/backend/common.mk
