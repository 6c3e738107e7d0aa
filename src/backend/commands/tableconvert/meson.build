# Copyright (c) 2026, the pgundo contributors

backend_sources += files(
  'convert_check.c',
  'convert_command.c',
  'convert_gate.c',
  'convert_patch.c',
  'convert_run.c',
  'convert_twin.c',
)
