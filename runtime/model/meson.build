# A part of its own, so that a static link takes it only for a program that loads models.
cpp.has_header('protozero/pbf_reader.hpp', dependencies: json, required: true)
model_sources = files(
  'constants.cpp',
  'form.cpp',
  'form_maker.cpp',
  'graph.cpp',
  'host.cpp',
  'host_copies.cpp',
  'loaded_form.cpp',
  'model.cpp',
  'model_state.cpp',
  'rewrites/channel_steps.cpp',
  'rewrites/half.cpp',
  'rewrites/integers.cpp',
  'rewrites/packing.cpp',
  'rewrites/siblings.cpp',
  'weight_store.cpp',
)
onnx_sources = files(
  'onnx/axes.cpp',
  'onnx/coverage.cpp',
  'onnx/element_type.cpp',
  'onnx/elements.cpp',
  'onnx/file/mapped_file.cpp',
  'onnx/file/reader.cpp',
  'onnx/file/tensor_data.cpp',
  'onnx/formulas.cpp',
  'onnx/functions.cpp',
  'onnx/import.cpp',
  'onnx/model_graph.cpp',
  'onnx/named_dims.cpp',
  'onnx/network.cpp',
  'onnx/ops/activations.cpp',
  'onnx/ops/constants.cpp',
  'onnx/ops/conversion.cpp',
  'onnx/ops/elementwise.cpp',
  'onnx/ops/f64.cpp',
  'onnx/ops/indexing.cpp',
  'onnx/ops/movement.cpp',
  'onnx/ops/normalization.cpp',
  'onnx/ops/ops.cpp',
  'onnx/ops/products.cpp',
  'onnx/ops/quantized.cpp',
  'onnx/ops/reductions.cpp',
  'onnx/ops/resize.cpp',
  'onnx/ops/windows.cpp',
  'onnx/to_graph.cpp',
  'onnx/translation.cpp',
)
model_parts = []
foreach name, sources : {'kiln-model': model_sources, 'kiln-onnx-importer': onnx_sources}
  model_parts += static_library(name, sources,
    unity_padding.get(sources.length() % unity_size, []),
    include_directories: runtime_includes,
    dependencies: runtime_uses,
    # The time of a load is in the weights, and this level builds much sooner.
    override_options: get_option('optimization') == '2' ? ['optimization=1'] : [],
    kwargs: library_part)
endforeach
model_dep = declare_dependency(link_with: model_parts, dependencies: runtime_dep)
