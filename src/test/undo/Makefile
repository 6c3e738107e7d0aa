# Portions Copyright (c) 2026, the pgundo contributors
#
# src/test/undo/Makefile

subdir = src/test/undo
top_builddir = ../../..

EXTRA_INSTALL = \
	contrib/amcheck \
	contrib/pg_buffercache \
	contrib/pg_freespacemap \
	contrib/pg_stat_statements \
	contrib/pg_visibility \
	contrib/pg_walinspect \
	contrib/test_decoding \
	src/test/modules/injection_points \
	src/test/modules/xid_wraparound

include $(top_builddir)/src/Makefile.global

export enable_injection_points TAR

check:
	$(prove_check)

installcheck:
	$(prove_installcheck)

clean distclean:
	rm -rf tmp_check
