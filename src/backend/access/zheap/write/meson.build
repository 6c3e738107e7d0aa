# Copyright (c) 2026, the pgundo contributors

backend_sources += files(
  'zheap_batch.c',
  'zheap_claim.c',
  'zheap_edit.c',
  'zheap_entry.c',
  'zheap_form.c',
  'zheap_insert.c',
  'zheap_load.c',
  'zheap_lock.c',
  'zheap_log.c',
  'zheap_logical.c',
  'zheap_map.c',
  'zheap_options.c',
  'zheap_place.c',
  'zheap_prune.c',
  'zheap_queue.c',
  'zheap_revert.c',
  'zheap_roles.c',
  'zheap_share.c',
  'zheap_space.c',
  'zheap_update.c',
)
