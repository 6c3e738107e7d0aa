# Copyright (c) 2026, the pgundo contributors

backend_sources += files(
  'zheap_debt.c',
  'zheap_launcher.c',
  'zheap_old_keys.c',
  'zheap_recycle.c',
  'zheap_retail.c',
  'zheap_round.c',
  'zheap_shield.c',
  'zheap_shrink.c',
  'zheap_tail.c',
  'zheap_tally.c',
  'zheap_tidy.c',
  'zheap_worker.c',
)
