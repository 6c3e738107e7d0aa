#-------------------------------------------------------------------------
#
# Makefile--
#    Makefile for commands/tableconvert
#
# IDENTIFICATION
#    src/backend/commands/tableconvert/Makefile
#
#-------------------------------------------------------------------------

subdir = src/backend/commands/tableconvert
top_builddir = ../../../..
include $(top_builddir)/src/Makefile.global

OBJS = \
	convert_check.o \
	convert_command.o \
	convert_gate.o \
	convert_patch.o \
	convert_run.o \
	convert_twin.o

include $(top_srcdir)/src/backend/common.mk
