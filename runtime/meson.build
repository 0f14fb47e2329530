runtime_sources = files(
  'argument_check.cpp',
  'disk_cache.cpp',
  'event.cpp',
  'opencl/backend.cpp',
  'opencl/bound_kernel.cpp',
  'opencl/cl.cpp',
  'opencl/compiler.cpp',
  'opencl/devices.cpp',
  'opencl/event_pool.cpp',
  'opencl/executable.cpp',
  'opencl/memory.cpp',
  'opencl/session.cpp',
  'ops.cpp',
  'plan.cpp',
  'plan_memo.cpp',
  'runtime.cpp',
  'settings.cpp',
  'tensor.cpp',
  'transfer.cpp',
)

opencl = dependency('OpenCL', include_type: 'system')
cpp.has_header('CL/opencl.hpp', dependencies: opencl, required: true)

runtime_includes = include_directories('include')
runtime_lib = static_library('kiln-runtime', runtime_sources,
  include_directories: runtime_includes,
  dependencies: [generator_dep, cache_dep, opencl, threads])

# The project's own programs and tests also use headers that are not installed.
runtime_dep = declare_dependency(
  link_with: runtime_lib,
  include_directories: runtime_includes,
  dependencies: [generator_dep, cache_dep, opencl, threads])

libkiln = library('kiln',
  link_whole: [runtime_lib, generator_lib, cache_lib, templates_lib],
  version: meson.project_version(),
  install: true)
kiln_dep = declare_dependency(link_with: libkiln, include_directories: [generator_includes, runtime_includes])

install_subdir('include/kiln', install_dir: get_option('includedir'))
import('pkgconfig').generate(libkiln, description: 'JIT OpenCL kernel generator with a binary cache')
