project('kiln', 'cpp',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'warning_level=3', 'buildtype=release'])

cpp = meson.get_compiler('cpp')
root_includes = include_directories('.')
# Requantization tables must round after each operation, on every host.
add_project_arguments('-ffp-contract=off', '-DKILN_VERSION="@0@"'.format(meson.project_version()),
  language: 'cpp')

fmt = dependency('fmt', include_type: 'system')
json = dependency('nlohmann_json', include_type: 'system')
threads = dependency('threads')

subdir('templates')
subdir('generator')
subdir('cache')
subdir('runtime')
if get_option('tools')
  subdir('tools')
endif
if get_option('tests')
  if not get_option('tools')
    error('the tests need the tools: pass -Dtests=false or -Dtools=true')
  endif
  subdir('tests')
endif
