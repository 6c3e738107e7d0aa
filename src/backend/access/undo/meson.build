# Copyright (c) 2026, the pgundo contributors

backend_sources += files(
  'undo_startup.c',
  'undo_xlog.c',
)

subdir('lifetime')
subdir('storage')
subdir('workers')
