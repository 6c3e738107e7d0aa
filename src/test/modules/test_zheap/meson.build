# Portions Copyright (c) 2026, the pgundo contributors

test_zheap_sources = files(
  'damage.c',
  'fuzz_page.c',
  'fuzz_row.c',
  'fuzz_table.c',
  'fuzz_wal.c',
  'outsider.c',
  'trial.c',
)

if host_system == 'windows'
  test_zheap_sources += rc_lib_gen.process(win32ver_rc, extra_args: [
    '--NAME', 'test_zheap',
    '--FILEDESC', 'test_zheap - fuzzers for zheap and undo',])
endif

test_zheap = shared_module('test_zheap',
  test_zheap_sources,
  kwargs: pg_test_mod_args,
)
test_install_libs += test_zheap

test_install_data += files(
  'test_zheap.control',
  'test_zheap--1.0.sql',
)

tests += {
  'name': 'test_zheap',
  'sd': meson.current_source_dir(),
  'bd': meson.current_build_dir(),
  'tap': {
    'tests': [
      't/001_fuzz.pl',
      't/002_outsiders.pl',
    ],
  },
}
