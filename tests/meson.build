gtest = [dependency('gtest', main: true, include_type: 'system'), dependency('gmock', include_type: 'system')]

test_support_dep = declare_dependency(
  link_with: static_library('kiln-test-support', files('support/random_case.cpp', 'support/skeleton_cases.cpp'),
    dependencies: generator_dep),
  dependencies: [tools_common_dep, gtest])

# Two programs, because libclang and an OpenCL driver cannot share a process.
host_tests = executable('host-tests',
  files(
    'cache/store_test.cpp',
    'generator/descriptor_test.cpp',
    'generator/overlap_test.cpp',
    'generator/source_test.cpp',
    'programs/npy_test.cpp',
  ),
  cpp_args: '-DKILN_GOLDEN_FOLDER="@0@"'.format(meson.current_source_dir() / 'golden'),
  dependencies: [test_support_dep, cache_dep, source_check_dep],
  override_options: ['optimization=0'])

device_tests = executable('device-tests',
  files(
    'device/caching_test.cpp',
    'device/harness.cpp',
    'device/huge_test.cpp',
    'device/interop_test.cpp',
    'device/known_values_test.cpp',
    'device/property_test.cpp',
    'device/runtime_test.cpp',
  ),
  dependencies: [test_support_dep, runtime_dep],
  override_options: ['optimization=0'])

test('host', host_tests, timeout: 300)
test('api', device_tests, args: '--gtest_filter=-Huge*:Skeletons*:Random*', timeout: 600)
test('skeletons', device_tests, args: '--gtest_filter=Skeletons*', timeout: 600, priority: 1)
test('random', device_tests, args: '--gtest_filter=Random*', timeout: 3600, priority: 1)
test('oclgrind', find_program('under_oclgrind'), args: [device_tests, '--gtest_filter=Skeletons*'], timeout: 900, priority: 2)
test('huge', device_tests, args: '--gtest_filter=Huge*', suite: 'huge', timeout: 900)
add_test_setup('quick', exclude_suites: 'huge', is_default: true)
add_test_setup('all')
