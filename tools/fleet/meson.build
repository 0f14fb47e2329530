fleet_sources = files('absent.cpp')
fleet_uses = []
# Only its header is used, as the library is loaded when a server starts.
microhttpd = dependency('libmicrohttpd', version: '>=0.9.71', include_type: 'system', required: get_option('remote'))
if has_remote and microhttpd.found()
  fleet_sources = files(
    'compile_queue.cpp',
    'http_server.cpp',
    'keygen.cpp',
    'listener.cpp',
    'metrics.cpp',
    'push_pull.cpp',
    'reply_cache.cpp',
    'serve.cpp',
    'service.cpp',
    'worker.cpp',
  )
  fleet_uses = microhttpd.partial_dependency(compile_args: true)
  configure_file(input: 'kiln-serve.service.in', output: 'kiln-serve.service',
    configuration: {'bindir': get_option('prefix') / get_option('bindir')},
    install_dir: 'lib/systemd/system')
  install_data('nginx-store.conf', install_dir: get_option('datadir') / 'kiln')
endif
