#-------------------------------------------------------------------------
#
# Makefile for src/test/zheap
#
# Portions Copyright (c) 2026, the pgundo contributors
#
# src/test/zheap/Makefile
#
#-------------------------------------------------------------------------

EXTRA_INSTALL = contrib/amcheck src/test/modules/injection_points
REGRESS = options versions

subdir = src/test/zheap
top_builddir = ../../..
include $(top_builddir)/src/Makefile.global

export enable_injection_points

REGRESS_SHLIB = $(abs_top_builddir)/src/test/regress/regress$(DLSUFFIX)
export REGRESS_SHLIB

check:
	$(pg_regress_check) $(REGRESS)
	$(prove_check)

installcheck:
	$(pg_regress_installcheck) $(REGRESS)

clean distclean:
	rm -rf $(pg_regress_clean_files)
