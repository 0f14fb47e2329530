if meson.is_cross_build()
  gtest_root = '/usr/src/googletest'
  gtest_includes = include_directories(gtest_root / 'googletest/include', gtest_root / 'googlemock/include',
    gtest_root / 'googletest', gtest_root / 'googlemock', is_system: true)
  gtest = declare_dependency(
    link_with: static_library('gtest',
      gtest_root / 'googletest/src/gtest-all.cc',
      gtest_root / 'googletest/src/gtest_main.cc',
      gtest_root / 'googlemock/src/gmock-all.cc',
      include_directories: gtest_includes,
      override_options: ['optimization=0', 'werror=false', 'unity=off']),
    include_directories: gtest_includes,
    dependencies: threads)
else
  gtest = [dependency('gtest', main: true, include_type: 'system'), dependency('gmock', include_type: 'system')]
endif

test_support_dep = declare_dependency(
  link_with: static_library('kiln-test-support',
    files('support/graph_draft.cpp', 'support/naming.cpp', 'support/random_case.cpp', 'support/random_factors.cpp',
      'support/random_algorithms.cpp', 'support/random_graph.cpp', 'support/random_layers.cpp'),
    link_with: skeleton_cases_lib,
    dependencies: generator_dep,
    override_options: ['optimization=1']),
  include_directories: runtime_includes,
  dependencies: [tools_common_dep, gtest])
unoptimized = ['optimization=0']

if not meson.is_cross_build()
  subdir('fuzz')
endif

# These run on either back end.
common_tests = static_library('kiln-common-tests',
  files(
    'device/graph_harness.cpp',
    'device/harness.cpp',
    'device/known_values_test.cpp',
    'device/literal.cpp',
  ),
  dependencies: test_support_dep,
  override_options: ['optimization=1'])
graph_tests = static_library('kiln-graph-tests',
  files(
    'device/algorithm_values_test.cpp',
    'device/exactness_test.cpp',
    'device/graph_values_test.cpp',
    'device/named_test.cpp',
    'device/product_values_test.cpp',
    'device/profile_test.cpp',
    'device/random_graphs_test.cpp',
    'device/replay_test.cpp',
    'device/resize_values_test.cpp',
    'device/taint_test.cpp',
    'device/transfer_test.cpp',
    'device/wider_values_test.cpp',
  ),
  dependencies: test_support_dep,
  override_options: unoptimized)
allocation_test = files('device/allocation_test.cpp')

cpu_test_lib = static_library('kiln-cpu-tests',
  files('cpu/compute_test.cpp', 'cpu/cpu_test.cpp', 'cpu/every_length.cpp', 'cpu/math_test.cpp',
    'cpu/products_test.cpp', 'cpu/regions_test.cpp', 'cpu/tiers_test.cpp'),
  dependencies: test_support_dep,
  override_options: unoptimized)
cpu_tests = executable('cpu-tests', allocation_test,
  link_whole: [common_tests, graph_tests, cpu_test_lib],
  dependencies: [test_support_dep, runtime_dep],
  override_options: unoptimized)
vector_isa = {'x86_64': ['avx2'], 'aarch64': ['neon']}.get(host_machine.cpu_family(), [])
# The CPU back end binds names before it makes jobs, so one run of those sweeps covers every instruction set.
without_named_sweeps = '--gtest_filter=-RandomNamed*'
foreach isa : (meson.is_cross_build() ? [] : ['scalar']) + vector_isa
  test(f'cpu-@isa@', cpu_tests, args: isa == 'scalar' ? [] : without_named_sweeps,
    env: {'KILN_DEVICE': 'cpu', 'KILN_CPU_ISA': isa}, suite: 'cpu', timeout: 3600)
endforeach
# Only contractions, pools and costly functions use AVX-512 or NEON's dot products.
# Those run if the processor has them.
only_products = '--gtest_filter=*Product*:*Pools*:CpuMath.*:CpuCompute.Costly*-RandomNamed*'
only_bytes = '--gtest_filter=CpuProducts.*Bytes*:CpuProducts.Matrices*:CpuProducts.Batches*'
test('cpu-best-products', cpu_tests, args: meson.is_cross_build() ? only_bytes : only_products,
  env: {'KILN_DEVICE': 'cpu'}, suite: 'cpu', timeout: 3600)
if meson.is_cross_build()
  test('cpu-without-dot-products', cpu_tests, args: '--gtest_filter=CpuProducts.*Bytes*',
    env: {'KILN_DEVICE': 'cpu', 'QEMU_CPU': 'cortex-a53'}, suite: 'cpu', timeout: 3600)
endif

# The microkernels have so many accesses that checking each in line takes a minute more to compile.
lean_checks = cpp.get_supported_arguments('--param=asan-instrumentation-with-call-threshold=0', '-fno-tree-pta')
# The runtime again, with sanitizers. What it links stays as it is, which spares two whole builds.
foreach name, kinds : get_option('sanitized_tests') ? {'asan': 'address,undefined', 'tsan': 'thread'} : {}
  flags = [f'-fsanitize=@kinds@', '-fno-sanitize-recover=all']
  quick = ['optimization=0', 'unity_size=100']
  sanitized = executable(f'cpu-tests-@name@', core_sources, no_opencl_sources,
    cpp_args: flags,
    link_args: flags,
    link_whole: [common_tests, graph_tests, cpu_test_lib],
    link_with: [microkernel_lib, extension_lib, static_library(f'kiln-avx2-@name@', avx2_sources, cpp_args: flags + avx2_args + lean_checks,
      include_directories: [root_includes, generator_includes], build_by_default: false,
      override_options: ['optimization=1'])],
    dependencies: [test_support_dep, threads],
    override_options: quick,
    build_by_default: false)
  # The sanitizers of g++ 12 and 13 may not start under recent kernels' address randomization.
  # Some containers forbid turning it off.
  fixed_addresses = run_command('sh', '-c', 'setarch -R true', check: false).returncode() == 0 ? ['setarch', '-R'] : []
  # The tests at every length are about bounds, which only the address sanitizer checks.
  chosen = without_named_sweeps + ':*AroundTheCache' + (name == 'tsan' ? ':*AtEveryLength' : '')
  test(f'cpu-@name@', find_program('env'), args: [fixed_addresses, sanitized, chosen],
    env: {'KILN_DEVICE': 'cpu', 'KILN_CPU_ISA': (vector_isa + ['scalar'])[0]}, suite: 'cpu', timeout: 3600)
endforeach

if opencl.found() and get_option('gen_kernel')
  # Apart from the device tests, because libclang and an OpenCL driver cannot share a process.
  host_tests = executable('host-tests',
    files(
      'cache/batch_test.cpp',
      'cache/bundle_test.cpp',
      'cache/endpoint_test.cpp',
      'cache/store_test.cpp',
      'generator/contraction_test.cpp',
      'generator/descriptor_test.cpp',
      'generator/graph_test.cpp',
      'generator/json_test.cpp',
      'generator/kernel_names_test.cpp',
      'generator/layers_test.cpp',
      'generator/named_test.cpp',
      'generator/overlap_test.cpp',
      'generator/reference_test.cpp',
      'generator/source_test.cpp',
      'generator/target_test.cpp',
      'generator/tuning_test.cpp',
      'programs/npy_test.cpp',
    ),
    cpp_args: [
      '-DKILN_GOLDEN_FOLDER="@0@"'.format(meson.current_source_dir() / 'golden'),
      '-DKILN_BENCH_CASES="@0@"'.format(meson.project_source_root() / 'tools/bench/cases.json'),
      has_remote ? '-DKILN_HAS_REMOTE' : [],
    ],
    dependencies: [test_support_dep, cache_dep, source_check_dep],
    override_options: unoptimized)

  device_tests = executable('device-tests', allocation_test,
    files(
      'device/caching_test.cpp',
      'device/huge_test.cpp',
      'device/interop_test.cpp',
      'device/property_test.cpp',
      'device/queue_order_test.cpp',
      'device/runtime_test.cpp',
      'device/window_test.cpp',
    ),
    link_whole: [common_tests, graph_tests],
    cpp_args: ['-DKILN_FORMAT_1_FOLDER="@0@"'.format(meson.current_source_dir() / 'cache/format_1'),
      has_remote ? '-DKILN_HAS_REMOTE' : []],
    dependencies: [test_support_dep, runtime_dep, opencl],
    override_options: unoptimized)
  shared_module('fault-layer', 'cache/fault_layer.cpp', dependencies: [opencl, dependency('dl')], override_options: unoptimized)
  subdir('opencl')

  test('host', host_tests, timeout: 300)
  test('api', device_tests, args: '--gtest_filter=-Huge*:Skeletons*:Random*', timeout: 600)
  test('skeletons', device_tests, args: '--gtest_filter=Skeletons*', timeout: 600, priority: 1)
  test('random', device_tests, args: '--gtest_filter=Random*', timeout: 7200, priority: 1)
  test('oclgrind', find_program('under_oclgrind'), args: [device_tests, '--gtest_filter=Skeletons*:Named.AGather*:Named.AReplay*'], timeout: 900)
  test('huge', device_tests, args: '--gtest_filter=Huge*', suite: 'huge', timeout: 900)
  add_test_setup('quick', exclude_suites: 'huge', is_default: true)
  add_test_setup('all')
endif

if not meson.is_cross_build()
  subdir('c')
endif
