# Copyright (c) 2026, the pgundo contributors

tests += {
  'name': 'zheap',
  'sd': meson.current_source_dir(),
  'bd': meson.current_build_dir(),
  'regress': {
    'sql': [
      'options',
      'versions',
    ],
  },
  'tap': {
    'env': {
      'enable_injection_points': get_option('injection_points') ? 'yes' : 'no',
    },
    'tests': [
      't/001_regress.pl',
      't/002_isolation.pl',
      't/003_random.pl',
      't/004_shared_page.pl',
      't/005_races.pl',
      't/006_scripts.pl',
      't/007_schedules.pl',
      't/008_dump.pl',
      't/009_lock_races.pl',
      't/010_xmin.pl',
      't/011_key_races.pl',
      't/012_key_counts.pl',
      't/020_batches.pl',
      't/021_space.pl',
      't/022_costs.pl',
      't/023_dead_rows.pl',
      't/024_loads.pl',
      't/025_page_order.pl',
    ],
  },
}
