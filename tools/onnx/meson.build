# ONNX has no pkg-config file, and its CMake one would need CMake.
onnx_parts = [
  cpp.find_library('onnx', required: get_option('onnx')),
  cpp.find_library('onnx_proto', required: get_option('onnx')),
  dependency('protobuf', include_type: 'system', required: get_option('onnx')),
]
# Importing takes little time beside reading the file, and builds much sooner at this level.
importer_options = ['optimization=1']
modules_folder = get_option('libdir') / 'kiln'
programs_to_prefix = []
foreach part : get_option('bindir').split('/')
  programs_to_prefix += '..'
endforeach
modules_from_programs = '/'.join(programs_to_prefix) / modules_folder

importer_modules = []
has_schemas = onnx_parts[0].found() and onnx_parts[1].found() and onnx_parts[2].found()
if has_schemas
  onnx_dep = declare_dependency(dependencies: onnx_parts, compile_args: ['-DONNX_ML=1', '-DONNX_NAMESPACE=onnx'])
  importer_modules += shared_module('kiln-onnx',
    files(
      '../common/child_process.cpp',
      'proto/isolated.cpp',
      'proto/schema_inference.cpp',
    ),
    name_prefix: '',
    link_args: get_option('b_lundef') ? '-Wl,--no-undefined' : [],
    dependencies: [generator_dep, onnx_dep],
    override_options: importer_options,
    install: true,
    install_dir: modules_folder)
endif

extraction_dep = declare_dependency(
  link_with: static_library('kiln-extraction',
    files('extract.cpp', 'foreign_shapes.cpp', 'graph_limits.cpp', 'schema_shapes.cpp', 'subgraph.cpp', 'summary.cpp'),
    cpp_args: [f'-DKILN_MODULES_FROM_PROGRAMS="@modules_from_programs@"', '-DKILN_HAS_SCHEMAS=' + has_schemas.to_string()],
    dependencies: [tools_common_dep, model_dep, dependency('dl')],
    override_options: importer_options))
