#include "tools/tuning/model_example.h"

#include "generator/base/fail.h"
#include "runtime/model/weight_store.h"
#include "tools/common/model_file.h"
#include "tools/common/model_outputs.h"
#include "tools/common/sample_inputs.h"

namespace kiln::tools {
namespace {

std::vector<reference::Bytes> segment_operands(const model::Form& form, const Descriptor& named,
                                               const Descriptor& sized, Runtime& cpu) {
  const auto segment = std::ranges::find_if(form.segments, [&](const model::Segment& each) {
    return each.descriptor.json() == named.json() || (each.step && each.step->json() == named.json());
  });
  if (segment == form.segments.end()) refuse("the model's file has changed");
  std::vector<reference::Bytes> operands;
  for (const Array& input : sample_inputs(form, *segment, sized)) {
    const auto bytes = std::as_bytes(std::span(input.bytes()));
    operands.emplace_back(bytes.begin(), bytes.end());
  }
  for (const std::shared_ptr<const Tensor>& weight :
       model::WeightStore(cpu).load(form.graph, segment->weights))
    operands.push_back(cpu.download<std::byte>(*weight));
  return operands;
}

std::string_view as_text(const reference::Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace

std::optional<tuning::Example> model_example(const ManifestEntry& entry, const ModelArguments& arguments) {
  if (entry.model.empty() || !entry.descriptor) return std::nullopt;
  ModelOptions options = arguments.options();
  options.dims = entry.baked_dims;
  const Descriptor named = *entry.descriptor;
  return tuning::Example{[path = entry.model, options, named](Runtime& cpu, const Descriptor& sized) {
                           return segment_operands(ModelFile(path, options).form(), named, sized, cpu);
                         },
                         [tolerance = model_tolerance({named})](DType dtype, const reference::Bytes& actual,
                                                                const reference::Bytes& right) {
                           return deviation_of(dtype, as_text(actual), as_text(right), tolerance);
                         }};
}

}  // namespace kiln::tools
