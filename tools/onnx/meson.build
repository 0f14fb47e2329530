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

importer_sources = files('arguments.cpp', 'summary.cpp')
importer_modules = []
if onnx_parts[0].found() and onnx_parts[1].found() and onnx_parts[2].found()
  importer_sources += files(
    'axes.cpp',
    'bind.cpp',
    'element_type.cpp',
    'elements.cpp',
    'extract.cpp',
    'foreign_shapes.cpp',
    'formulas.cpp',
    'graph_limits.cpp',
    'host.cpp',
    'import.cpp',
    'model.cpp',
    'named_dims.cpp',
    'network.cpp',
    'partition.cpp',
    'ops/activations.cpp',
    'ops/constants.cpp',
    'ops/conversion.cpp',
    'ops/elementwise.cpp',
    'ops/indexing.cpp',
    'ops/movement.cpp',
    'ops/normalization.cpp',
    'ops/ops.cpp',
    'ops/reductions.cpp',
    'ops/resize.cpp',
    'subgraph.cpp',
    'translation.cpp',
    'windows.cpp',
  )
  onnx_dep = declare_dependency(dependencies: onnx_parts, compile_args: ['-DONNX_ML=1', '-DONNX_NAMESPACE=onnx'])
  importer_modules += shared_module('kiln-onnx',
    files(
      '../common/child_process.cpp',
      'element_type.cpp',
      'proto/isolated.cpp',
      'proto/module.cpp',
      'proto/read_model.cpp',
      'proto/schema_inference.cpp',
      'proto/tensor_data.cpp',
    ),
    name_prefix: '',
    link_args: get_option('b_lundef') ? '-Wl,--no-undefined' : [],
    dependencies: [generator_dep, onnx_dep],
    override_options: importer_options,
    install: true,
    install_dir: modules_folder)
else
  importer_sources += files('absent.cpp')
endif

importer_dep = declare_dependency(
  link_with: static_library('kiln-importer', importer_sources,
    cpp_args: f'-DKILN_MODULES_FROM_PROGRAMS="@modules_from_programs@"',
    dependencies: [tools_common_dep, runtime_dep, dependency('dl')],
    override_options: importer_options + ['unity_size=40']))
