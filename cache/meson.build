cache_lib = static_library('kiln-cache',
  files(
    'bundle.cpp',
    'crash_marks.cpp',
    'database.cpp',
    'digest.cpp',
    'entry.cpp',
    'format.cpp',
    'lease.cpp',
    'lock_file.cpp',
    'reader.cpp',
    'store.cpp',
    'trust.cpp',
  ),
  include_directories: root_includes,
  dependencies: [dependency('sqlite3'), dependency('libxxhash'), dependency('libzstd'), threads])
cache_dep = declare_dependency(link_with: cache_lib, include_directories: root_includes)
