cache_lib = static_library('kiln-cache', files('database.cpp', 'digest.cpp', 'store.cpp'),
  include_directories: root_includes,
  dependencies: [dependency('sqlite3'), dependency('libxxhash'), threads])
cache_dep = declare_dependency(link_with: cache_lib, include_directories: root_includes)
