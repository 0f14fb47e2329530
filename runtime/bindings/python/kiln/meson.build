python.extension_module('_core', core_module_sources,
  include_directories: root_includes,
  link_with: nanobind_lib,
  dependencies: [nanobind_headers, kiln_static_dep],
  # So that another libkiln in the process stays apart.
  link_args: '-Wl,--exclude-libs,ALL',
  gnu_symbol_visibility: 'hidden',
  subdir: 'kiln',
  install: true,
  install_tag: 'python-runtime')

if has_provider
  shared_library('kiln_onnxruntime',
    install_dir: python.get_install_dir(subdir: 'kiln'),
    install_tag: 'python-runtime',
    kwargs: provider_library)
endif

package_files = [
  '__init__.py',
  '_apply.py',
  '_array.py',
  '_capture.py',
  '_core.pyi',
  '_default.py',
  '_descriptor.py',
  '_errors.py',
  '_event.py',
  '_graph.py',
  '_host.py',
  '_indexing.py',
  '_jit.py',
  '_json.py',
  '_literals.py',
  '_model.py',
  '_op_wrappers.py',
  '_opencl.py',
  '_operators.py',
  '_plan.py',
  '_printing.py',
  '_profile.py',
  '_records.py',
  '_runtime.py',
  '_sharing.py',
  '_tensor.py',
  '_trees.py',
  '_types.py',
  'onnxruntime.py',
  'py.typed',
]
python.install_sources(package_files, subdir: 'kiln')
# The copies make the build folder's package whole, for the tests.
foreach file : package_files
  import('fs').copyfile(file)
endforeach

custom_target('_op_functions.py',
  output: '_op_functions.py',
  command: [write_python_ops, op_definitions, files('_op_wrappers.py')],
  install: true,
  install_dir: python.get_install_dir(subdir: 'kiln'),
  install_tag: 'python-runtime',
  kwargs: from_op_definitions)
