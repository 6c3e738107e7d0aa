# Copyright (c) 2026, the pgundo contributors

backend_sources += files(
  'zheap_apply.c',
  'zheap_delta.c',
  'zheap_page.c',
  'zheap_row.c',
)
