# Copyright (c) 2026, the pgundo contributors

backend_sources += files(
  'undo_append.c',
  'undo_discard.c',
  'undo_holder.c',
  'undo_horizon.c',
  'undo_ledger.c',
  'undo_limit.c',
  'undo_pool.c',
  'undo_queue.c',
  'undo_read.c',
  'undo_retention.c',
  'undo_rollback.c',
  'undo_scan.c',
  'undo_segment.c',
  'undo_startup.c',
  'undo_survey.c',
  'undo_temp.c',
  'undo_visit.c',
  'undo_worker.c',
  'undo_xact.c',
  'undo_xlog.c',
)
