# Portions Copyright (c) 2026, the pgundo contributors

test_temp_compression_sources = files(
  'buffile_faults.c',
  'buffile_model.c',
  'cancel_at_close.c',
  'usual_plans.c',
)

if host_system == 'windows'
  test_temp_compression_sources += rc_lib_gen.process(win32ver_rc, extra_args: [
    '--NAME', 'test_temp_compression',
    '--FILEDESC', 'test_temp_compression - test code for compressed temporary files',])
endif

test_temp_compression = shared_module('test_temp_compression',
  test_temp_compression_sources,
  kwargs: pg_test_mod_args,
)
test_install_libs += test_temp_compression

test_install_data += files(
  'test_temp_compression.control',
  'test_temp_compression--1.0.sql',
)

# The decoder is compiled again, so that only it needs the sanitizers.
fuzz_sanitizers = ['-fsanitize=address,undefined', '-fno-sanitize-recover=all']
fuzz_temp_frame = executable('fuzz_temp_frame',
  files(
    'fuzz_temp_frame.c',
    '../../../backend/storage/tempcompress/temp_dictionary.c',
    '../../../backend/storage/tempcompress/temp_frame.c',
    '../../../backend/storage/tempcompress/temp_zstd.c',
    '../../../common/pg_lzcompress.c',
  ),
  c_args: ['-DFRONTEND'] + fuzz_sanitizers,
  link_args: fuzz_sanitizers,
  dependencies: [frontend_code, lz4, zstd],
  build_by_default: false,
)
run_target('fuzz-temp-frame', command: [fuzz_temp_frame])

tests += {
  'name': 'test_temp_compression',
  'sd': meson.current_source_dir(),
  'bd': meson.current_build_dir(),
  'regress': {
    'sql': [
      'settings',
      'buffile',
      'explain_temp',
    ],
  },
  'tap': {
    'tests': [
      't/001_spills.pl',
      't/002_failures.pl',
      't/003_replication.pl',
      't/004_core_regress.pl',
      't/005_cancel_at_close.pl',
    ],
  },
}
