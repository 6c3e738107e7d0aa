# Copyright (c) 2026, the pgundo contributors

backend_sources += files(
  'zheap_decode.c',
  'zheap_handler.c',
  'zheap_xlog.c',
)

subdir('cleaner')
subdir('format')
subdir('maintenance')
subdir('mvcc')
subdir('read')
subdir('write')
