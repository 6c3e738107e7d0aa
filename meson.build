# PostgreSQL cannot be a subproject, so this assembles the fork and drives a
# nested build of it, in BUILD/postgres, with the options given here.

project('pgundo', 'c',
  license: 'PostgreSQL',
  meson_version: '>=0.57',
  default_options: ['buildtype=debugoptimized', 'prefix=/usr/local/pgsql'],
)

driver = find_program('config/nested-meson')
nested = meson.current_build_dir() / 'postgres'
options = []

foreach name : ['prefix', 'bindir', 'libdir', 'datadir', 'includedir', 'mandir',
                'localedir', 'sysconfdir', 'debug', 'optimization', 'werror',
                'warning_level', 'b_coverage', 'b_lto', 'b_sanitize',
                'c_args', 'c_link_args', 'pkg_config_path']
  options += '-D@0@=@1@'.format(name, get_option(name))
endforeach

if get_option('auto_features').enabled()
  options += '-Dauto_features=enabled'
elif get_option('auto_features').disabled()
  options += '-Dauto_features=disabled'
endif

foreach name : run_command(driver, 'list-options', check: true).stdout().split()
  if get_option(name) != ''
    options += '-D@0@=@1@'.format(name, get_option(name))
  endif
endforeach

message('Assembling and configuring the fork; the first time, this takes a minute')
setup = run_command(driver, 'setup', nested, options,
  env: {'CC': ' '.join(meson.get_compiler('c').cmd_array())},
  check: false,
)
if setup.returncode() != 0
  error(setup.stdout() + setup.stderr())
endif
message(setup.stdout())

custom_target('fork',
  output: 'fork.stamp',
  command: [driver, 'compile', nested],
  build_by_default: true,
  build_always_stale: true,
  console: true,
)

test('postgres', driver, args: ['test', nested], timeout: 0, is_parallel: false)

meson.add_install_script(driver, 'install', nested)
