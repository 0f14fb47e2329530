// From an ONNX model to descriptors, as `kiln extract` and Model take it.
#include "tools/onnx/onnx.h"

#include <algorithm>
#include <set>

#include "runtime/model/constants.h"
#include "runtime/model/form_maker.h"
#include "runtime/model/onnx/file/reader.h"
#include "tests/fuzz/model_mutation.h"
#include "tests/fuzz/model_seeds.h"
#include "tests/fuzz/source_properties.h"
#include "tests/fuzz/target.h"
#include "tests/support/scratch_folder.h"

namespace kiln::fuzz {
namespace {

using importer::Extraction;
using importer::TensorUse;

/// A model may ask for a tensor of any size. The checks ask for none above this.
bool is_small_tensor(const TensorType& type) {
  double count = 1;
  for (const std::int64_t extent : type.dims) count *= static_cast<double>(std::max<std::int64_t>(extent, 1));
  return type.names.empty() && count <= 1 << 16;
}

void check_uses(const std::vector<TensorUse>& uses, const std::set<std::string>& written) {
  for (const TensorUse& use : uses) {
    require(use.source != importer::Source::computed || written.contains(use.name),
            "a tensor is written before it is read");
    if (!use.fold || !is_small_tensor(*use.type)) continue;
    succeeds(
        [&] { require(use.fold().bytes.size() == use.type->span_bytes(), "a constant fills its type"); });
  }
}

/// Subgraphs that are equal may differ in their names.
bool suit(const std::vector<TensorUse>& uses, const std::vector<TensorType>& types) {
  return std::ranges::equal(uses, types, [](const TensorUse& use, const TensorType& type) {
    return use.type && use.type->dtype == type.dtype && use.type->dims == type.dims;
  });
}

void check_extraction(const Extraction& extraction, std::uint64_t choice) {
  std::set<std::string> written;
  for (const importer::Stage& stage : extraction.stages) {
    check_uses(stage.inputs, written);
    for (const TensorUse& use : stage.outputs)
      require(written.insert(use.name).second, "a tensor is written once");
    require(stage.subgraph.has_value() == stage.reason.empty(), "a node is left out only for a reason");
    if (!stage.subgraph) continue;
    const Descriptor& descriptor = extraction.subgraphs.at(*stage.subgraph).descriptor;
    require(suit(stage.inputs, descriptor.inputs()) && suit(stage.outputs, descriptor.outputs()),
            "a stage has the tensors of its subgraph");
  }
  check_uses(extraction.outputs, written);
  importer::summarize(extraction);
  // The rest takes most of the time, and is mostly not the importer's.
  if (extraction.subgraphs.empty() || choice % 8 != 0) return;
  check_through_source(extraction.subgraphs[choice / 8 % extraction.subgraphs.size()].descriptor,
                       choice / 64);
}

/// Gives the model inputs of zeros, with `size` for each open extent.
void check_run(const std::string& path, std::int64_t size, std::uint64_t choice) {
  const importer::ModelGraph graph = importer::inline_functions(importer::read_model(path));
  const model::FormMaker maker(graph, {.precision = choice % 2 == 0 ? Precision::f32 : Precision::f16});
  maker.general_form();
  std::vector<model::RunInput> inputs;
  for (const ModelTensor& input : maker.inputs()) {
    TensorType type{input.type.dtype, input.type.dims};
    std::ranges::replace(type.dims, -1, size);
    if (!is_small_tensor(type)) return;
    inputs.push_back({type, [type] { return Bytes::of(std::string(type.span_bytes(), '\0')); }});
  }
  const model::Form form = maker.form_for(inputs);
  require(form.has_elements(inputs) && form.takes(inputs), "a form takes the inputs that it was made for");
  if (!std::ranges::all_of(form.graph.values, [](const model::Value& value) {
        return !value.is_constant || is_small_tensor(written(value.type));
      }))
    return;
  for (const model::Segment& segment : form.segments) {
    model::evaluate_constants(form.graph, segment.weights, [&](std::size_t i, std::string_view elements) {
      require(elements.size() == form.graph.bytes(segment.weights[i]), "a weight fills its type");
    });
  }
}

bool check_model(const std::string& file) {
  static const test::ScratchFolder folder;
  static const std::string path = [] {
    test::overwrite(folder / weights_file, std::string(16, '@'));
    return folder / "model.onnx";
  }();
  test::overwrite(path, file);
  const std::uint64_t choice = std::hash<std::string>()(file);
  const auto size = static_cast<std::int64_t>(choice >> 62U);

  const auto named = unless_refused([&] { return importer::extract(path, {}); });
  if (!named) return false;
  check_extraction(*named, choice);
  if (choice % 3 == 0) succeeds([&] { check_run(path, size, choice / 3); });
  if (choice % 3 != 1 || named->names.empty()) return true;
  Sizes dims;
  for (const auto& [name, own] : named->names) dims[name] = size;
  if (const auto baked = unless_refused([&] { return importer::extract(path, dims); })) {
    require(baked->names.empty(), "--dim takes each name that extract gives");
    check_extraction(*baked, choice);
  }
  return true;
}

}  // namespace

FuzzTarget onnx_target() {
  return {"onnx",
          model_seeds(),
          {"",
           "ai.onnx",
           "com.microsoft",
           "MatMulNBits",
           "Swish",
           "Attention",
           "batch",
           "?",
           "batch + 1",
           "rows*batch/2",
           "linear",
           "nearest",
           "cubic",
           "align_corners",
           "asymmetric",
           "half_pixel_symmetric",
           "floor",
           "ceil",
           "edge",
           "wrap",
           "CRD",
           "SAME_UPPER",
           "VALID",
           "bidirectional",
           "ij,jk->ik",
           "...",
           "axis",
           "axes",
           "num_outputs",
           "output_dtype"},
          mutate_model,
          check_model};
}

}  // namespace kiln::fuzz
