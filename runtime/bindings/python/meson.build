python = import('python').find_installation(get_option('python_interpreter'), pure: false, modules: ['nanobind', 'numpy'])
python_folders = run_command(python, '-c',
  'import nanobind, numpy; print(nanobind.include_dir(), nanobind.source_dir(), numpy.get_include(), sep="\\n")',
  check: true).stdout().strip().split('\n')

# Flags, because Meson refuses absolute include folders in the source tree, where a virtual environment may be.
nanobind_headers = declare_dependency(
  compile_args: ['-isystem' + python_folders[0], '-isystem' + python_folders[2], '-DNB_DOMAIN=kiln', '-fno-strict-aliasing',
    # As in a wheel. Python's own assertions would cost time, and name the checkout.
    '-DNDEBUG'],
  dependencies: python.dependency(include_type: 'system'))
nanobind_lib = static_library('nanobind', python_folders[1] / 'nb_combined.cpp',
  cpp_args: ['-isystem' + python_folders[1] / '../ext/robin_map/include', '-DNB_BUILD'],
  dependencies: nanobind_headers,
  override_options: ['unity=off', 'warning_level=0', 'werror=false'],
  kwargs: library_part)

core_module_sources = files(
  'core/apply.cpp',
  'core/descriptors.cpp',
  'core/dlpack.cpp',
  'core/gil.cpp',
  'core/model.cpp',
  'core/module.cpp',
  'core/numpy_arrays.cpp',
  'core/op_descriptors.cpp',
  'core/options.cpp',
  'core/package.cpp',
  'core/plans.cpp',
  'core/profiles.cpp',
  'core/promotion.cpp',
  'core/runtime_object.cpp',
  'core/signature.cpp',
  'core/tensor_object.cpp',
  'core/tuning.cpp',
  'core/views.cpp',
)
subdir('kiln')
