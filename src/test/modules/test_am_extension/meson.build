# Portions Copyright (c) 2026, the pgundo contributors

test_am_extension_sources = files(
  'batches.c',
  'bitmap.c',
  'entries.c',
  'methods.c',
  'toast.c',
)

if host_system == 'windows'
  test_am_extension_sources += rc_lib_gen.process(win32ver_rc, extra_args: [
    '--NAME', 'test_am_extension',
    '--FILEDESC', 'test_am_extension - tests of what core offers to methods unlike heap',])
endif

test_install_libs += shared_module('test_am_extension',
  test_am_extension_sources,
  kwargs: pg_test_mod_args,
)

tests += {
  'name': 'test_am_extension',
  'sd': meson.current_source_dir(),
  'bd': meson.current_build_dir(),
  'regress': {
    'sql': [
      'bitmap',
      'methods',
      'entries',
      'batches',
      'toast',
    ],
  },
}
