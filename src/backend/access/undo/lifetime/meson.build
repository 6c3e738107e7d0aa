# Copyright (c) 2026, the pgundo contributors

backend_sources += files(
  'undo_clock.c',
  'undo_history.c',
  'undo_holder.c',
  'undo_horizon.c',
  'undo_limit.c',
  'undo_pool.c',
  'undo_retention.c',
  'undo_snapshots.c',
  'undo_status.c',
  'undo_temp.c',
  'undo_times.c',
  'undo_xact.c',
)
