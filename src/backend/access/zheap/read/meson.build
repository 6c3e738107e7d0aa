# Copyright (c) 2026, the pgundo contributors

backend_sources += files(
  'zheap_analyze.c',
  'zheap_bitmap.c',
  'zheap_changes.c',
  'zheap_deform.c',
  'zheap_fetch.c',
  'zheap_index_fetch.c',
  'zheap_refetch.c',
  'zheap_sample.c',
  'zheap_scan.c',
  'zheap_slot.c',
  'zheap_toast.c',
)
