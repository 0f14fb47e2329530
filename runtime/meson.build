runtime_includes = include_directories('include')

core_sources = files(
  'argument_check.cpp',
  'cpu/backend.cpp',
  'cpu/byte_map.cpp',
  'cpu/copy_job.cpp',
  'cpu/executable.cpp',
  'cpu/gather_job.cpp',
  'cpu/grid.cpp',
  'cpu/indices.cpp',
  'cpu/jobs.cpp',
  'cpu/kernels.cpp',
  'cpu/neon/kernels.cpp',
  'cpu/reduce_job.cpp',
  'cpu/scalar/kernels.cpp',
  'cpu/scatter_job.cpp',
  'cpu/thread_pool.cpp',
  'device_choice.cpp',
  'event.cpp',
  'ops.cpp',
  'plan.cpp',
  'plan_memo.cpp',
  'runtime.cpp',
  'settings.cpp',
  'tensor.cpp',
  'transfer.cpp',
)
no_opencl_sources = files('opencl/absent.cpp')
opencl_sources = files(
  'disk_cache.cpp',
  'opencl/backend.cpp',
  'opencl/bound_kernel.cpp',
  'opencl/cl.cpp',
  'opencl/compiler.cpp',
  'opencl/devices.cpp',
  'opencl/event_pool.cpp',
  'opencl/executable.cpp',
  'opencl/memory.cpp',
  'opencl/session.cpp',
)

# Only this file may use AVX2.
avx2_sources = files('cpu/avx2/kernels.cpp')
avx2_args = host_machine.cpu_family() == 'x86_64' ? ['-mavx2'] : []
avx2_lib = static_library('kiln-avx2', avx2_sources, cpp_args: avx2_args, include_directories: root_includes)

runtime_uses = [generator_dep, threads] + (opencl.found() ? [cache_dep, opencl] : [])
runtime_lib = static_library('kiln-runtime', core_sources, opencl.found() ? opencl_sources : no_opencl_sources,
  include_directories: runtime_includes,
  cpp_args: '-fno-semantic-interposition',
  link_whole: avx2_lib,
  dependencies: runtime_uses,
  override_options: get_option('optimization') == '2' ? ['optimization=3'] : [])

# The project's own programs and tests also use headers that are not installed.
runtime_dep = declare_dependency(
  link_with: runtime_lib,
  include_directories: runtime_includes,
  dependencies: runtime_uses)

libkiln = library('kiln',
  link_whole: [runtime_lib, generator_lib, templates_lib] + (opencl.found() ? [cache_lib] : []),
  version: meson.project_version(),
  install: true)
kiln_dep = declare_dependency(link_with: libkiln, include_directories: [generator_includes, runtime_includes])

install_subdir('include/kiln', install_dir: get_option('includedir'))
import('pkgconfig').generate(libkiln, description: 'JIT OpenCL kernel generator with a binary cache')
