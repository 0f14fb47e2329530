# The program runs during the build. Where the host's cannot, it takes a second copy of the generator.
if meson.can_run_host_binaries()
  print_ops = executable('print-ops', 'print_ops.cpp', dependencies: generator_dep, override_options: ['optimization=0'])
else
  add_languages('cpp', native: true)
  native_headers = []
  foreach name : ['fmt', 'nlohmann_json', 'RapidJSON']
    native_headers += dependency(name, native: true, include_type: 'system')
  endforeach
  print_ops = executable('print-ops', 'print_ops.cpp', generator_sources, embedded_templates,
    native: true,
    include_directories: [root_includes, generator_includes],
    dependencies: native_headers,
    override_options: ['cpp_std=c++20', 'optimization=0', 'werror=false'])
endif
op_definitions = custom_target('ops.json', output: 'ops.json', command: print_ops, capture: true)

# For each target that a script here writes.
from_op_definitions = {
  'capture': true,
  'depend_files': files('definitions.py'),
  'env': {'PYTHONDONTWRITEBYTECODE': '1'},
  'build_by_default': true,
}
write_python_ops = find_program('write_python.py')

custom_target('descriptor.schema.json',
  output: 'descriptor.schema.json',
  command: [find_program('write_schema.py'), op_definitions, files('schema_frame.json')],
  install: true,
  install_dir: get_option('datadir') / 'kiln',
  kwargs: from_op_definitions)

# A test holds docs/op-reference.md to this.
custom_target('op-reference.md',
  output: 'op-reference.md',
  command: [find_program('write_reference.py'), op_definitions],
  kwargs: from_op_definitions)
