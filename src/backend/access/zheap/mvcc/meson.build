# Copyright (c) 2026, the pgundo contributors

backend_sources += files(
  'zheap_bookmark.c',
  'zheap_bulk.c',
  'zheap_chain.c',
  'zheap_history.c',
  'zheap_hold.c',
  'zheap_locker.c',
  'zheap_origin.c',
  'zheap_pending.c',
  'zheap_predicate.c',
  'zheap_removable.c',
  'zheap_roster.c',
  'zheap_settled.c',
  'zheap_summary.c',
  'zheap_version.c',
  'zheap_view.c',
  'zheap_walk.c',
)
