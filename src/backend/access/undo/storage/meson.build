# Copyright (c) 2026, the pgundo contributors

backend_sources += files(
  'undo_append.c',
  'undo_horizons.c',
  'undo_ledger.c',
  'undo_meta.c',
  'undo_page.c',
  'undo_read.c',
  'undo_scan.c',
  'undo_segment.c',
)
