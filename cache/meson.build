# Only the headers of these are used, as the libraries are loaded when they are first needed.
remote_feature = get_option('remote')
libcurl = dependency('libcurl', version: '>=7.87', include_type: 'system', required: remote_feature)
libcrypto = dependency('libcrypto', version: '>=3.0', include_type: 'system', required: remote_feature)
has_remote = libcurl.found() and libcrypto.found()
remote_sources = []
remote_uses = []
if has_remote
  remote_sources = files(
    'remote/crypto.cpp',
    'remote/endpoint.cpp',
    'remote/fetch.cpp',
    'remote/http_client.cpp',
    'remote/push.cpp',
    'remote/record.cpp',
    'remote/uploader.cpp',
  )
  remote_uses = [libcurl.partial_dependency(compile_args: true), libcrypto.partial_dependency(compile_args: true),
    dependency('dl')]
endif

cache_sources = files(
  'bundle.cpp',
  'crash_marks.cpp',
  'database.cpp',
  'digest.cpp',
  'entry.cpp',
  'format.cpp',
  'lease.cpp',
  'lock_file.cpp',
  'permissions.cpp',
  'reader.cpp',
  'store.cpp',
) + remote_sources
cache_lib = static_library('kiln-cache', cache_sources,
  unity_padding.get(cache_sources.length() % unity_size, []),
  include_directories: root_includes,
  cpp_args: '-DKILN_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [dependency('sqlite3'), xxhash, dependency('libzstd'), threads, remote_uses],
  kwargs: library_part)
cache_dep = declare_dependency(link_with: cache_lib, include_directories: root_includes)
