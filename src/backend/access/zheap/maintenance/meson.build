# Copyright (c) 2026, the pgundo contributors

backend_sources += files(
  'zheap_estimate.c',
  'zheap_index_build.c',
  'zheap_index_delete.c',
  'zheap_planner.c',
  'zheap_rewrite.c',
  'zheap_stale.c',
  'zheap_storage.c',
  'zheap_sweep.c',
  'zheap_truncate.c',
  'zheap_vacuum.c',
  'zheap_visit.c',
)
