# Portions Copyright (c) 2026, the pgundo contributors

backend_sources += files(
  'temp_cache.c',
  'temp_chain.c',
  'temp_compression.c',
  'temp_compressor.c',
  'temp_dictionary.c',
  'temp_error.c',
  'temp_file.c',
  'temp_frame.c',
  'temp_map.c',
  'temp_read.c',
  'temp_segment.c',
  'temp_share.c',
  'temp_space.c',
  'temp_store.c',
  'temp_write.c',
  'temp_zstd.c',
)
