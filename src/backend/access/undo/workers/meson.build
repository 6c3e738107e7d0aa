# Copyright (c) 2026, the pgundo contributors

backend_sources += files(
  'undo_discard.c',
  'undo_outline.c',
  'undo_proof.c',
  'undo_queue.c',
  'undo_rollback.c',
  'undo_settle.c',
  'undo_standby.c',
  'undo_survey.c',
  'undo_visit.c',
  'undo_worker.c',
)
