add_languages('c', native: false)
c_tests = executable('c-tests',
  files('allocations.cpp', 'check.c', 'descriptors_test.c', 'failures_test.c', 'launches_test.c', 'main.c', 'models_test.c', 'options_test.c'),
  opencl.found() ? files('opencl_test.c') : [],
  c_args: ['-D_POSIX_C_SOURCE=200809L', '-DKILN_PROGRAM="@0@"'.format(kiln_program.full_path()),
    opencl.found() ? '-DKILN_HAS_OPENCL' : []],
  dependencies: [kiln_dep, opencl, threads],
  override_options: ['c_std=c99', 'optimization=0'])
test('c-cpu', c_tests, env: {'KILN_DEVICE': 'cpu'})
if opencl.found()
  test('c-opencl', c_tests, env: {'KILN_DEVICE': 'opencl'}, depends: kiln_program, timeout: 300)
endif
