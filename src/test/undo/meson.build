# Portions Copyright (c) 2026, the pgundo contributors

tests += {
  'name': 'undo',
  'sd': meson.current_source_dir(),
  'bd': meson.current_build_dir(),
  'tap': {
    'env': {
      'enable_injection_points': get_option('injection_points') ? 'yes' : 'no',
    },
    'tests': [
      't/001_workers.pl',
      't/002_pending_rollbacks.pl',
      't/003_crash.pl',
      't/004_crash_settings.pl',
      't/005_unlogged_and_temporary.pl',
      't/006_kill_under_load.pl',
      't/007_standby.pl',
      't/008_decoding.pl',
      't/009_replication.pl',
      't/010_backup.pl',
      't/011_rewind.pl',
      't/012_tools.pl',
      't/013_upgrade.pl',
      't/014_limits.pl',
      't/015_damage.pl',
      't/016_views.pl',
      't/017_no_freezing.pl',
      't/018_rare_records.pl',
      't/019_commit_log.pl',
      't/020_upgrade_from_stock.pl',
      't/021_lost_undo.pl',
      't/022_crash_again.pl',
      't/023_full_disk.pl',
      't/024_extensions.pl',
      't/025_wraparound.pl',
    ],
  },
}
