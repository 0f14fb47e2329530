#include "tools/tuning/layer_check.h"

#include <algorithm>

#include "generator/base/fail.h"
#include "generator/descriptor/state.h"
#include "runtime/model/run_segments.h"
#include "runtime/model/weight_store.h"
#include "runtime/tuning/sizes.h"
#include "tools/common/model_file.h"
#include "tools/common/model_outputs.h"
#include "tools/common/sample_inputs.h"

namespace kiln::tools {
namespace {

using model::Form;
using Attempt = std::function<void(const std::function<void()>&)>;

/// The elements of each of a form's outputs.
std::vector<std::string> run_form(Runtime runtime, const Form& form, const std::vector<Array>& inputs) {
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.size());
  for (const Array& array : inputs) tensors.push_back(device_copy(runtime, array));
  model::WeightStore store(runtime);
  const auto run_segment = [&](std::size_t number, std::vector<Tensor> operands) {
    const model::Segment& segment = form.segments[number];
    for (const std::shared_ptr<const Tensor>& weight : store.load(form.graph, segment.weights))
      operands.push_back(*weight);
    std::vector<TensorType> types(operands.size());
    std::ranges::transform(operands, types.begin(), &Tensor::type);
    const bool is_step = segment.is_step(segment.descriptor.sizes_of(types));
    return runtime.run(is_step ? segment.step.value() : segment.descriptor, operands);
  };
  const std::optional<std::vector<Tensor>> results = model::run_segments(runtime, form, tensors, run_segment);
  if (!results) refuse("on these inputs it computes a size that it would be compiled again for");
  std::vector<std::string> outputs;
  for (const Tensor& output : *results) {
    std::string& bytes = outputs.emplace_back(output.type().span_bytes(), '\0');
    runtime.read(output, bytes.data(), bytes.size());
  }
  return outputs;
}

/// The same form, with an output for the result of each product, pool, norm and reduction, in their order.
Form with_layers_exposed(const Form& form) {
  model::Graph graph = form.graph;
  model::Values layers;
  for (const model::NodeId id : graph.order) {
    const model::Node& node = graph.nodes[id];
    const bool is_layer = !node.is_view() && !node.inputs.empty() && !graph.is_constant(node.outputs[0]) &&
                          node.op.definition->family != OpFamily::elementwise;
    if (is_layer && layers.size() + graph.outputs.size() < max_tensors) layers.push_back(node.outputs[0]);
  }
  graph.outputs.insert(graph.outputs.begin(), layers.begin(), layers.end());
  for (const Form::Carrier& carrier : form.carriers) graph.outputs.push_back(carrier.size);
  graph.tidy();
  return model::form_of(std::move(graph));
}

std::string place_of(const model::Graph& graph, model::ValueId id) {
  const model::Node* node = graph.producer(id);
  std::vector<std::string_view> names;
  for (const int origin : node != nullptr ? node->origins : std::vector<int>{})
    names.push_back(graph.origin_names[origin]);
  return names.empty() ? fmt::format("\"{}\"", graph.values[id].name)
                       : fmt::format("the {} of \"{}\"", node->op.type(), fmt::join(names, "\", \""));
}

}  // namespace

std::string check_layers(const std::string& path, const ModelOptions& options, const Sizes& sizes,
                         const Runtime& device, const Runtime& cpu, const Attempt& attempt) {
  const ModelFile file(path, options);
  const Form form = file.form();
  const model::Segment& first = form.segments.front();
  const std::vector<Array> inputs = sample_inputs(form, first, first.descriptor.bind(sizes));

  const auto first_fault = [&](const Form& tried) -> std::string {
    const std::vector<std::string> expected = with_context(
        fmt::format(
            "it does not run on the CPU back end either{}",
            sizes.empty() ? "" : fmt::format(" at {}; --dim gives other sizes", tuning::sizes_text(sizes))),
        [&] { return run_form(cpu, tried, inputs); });
    std::vector<std::string> actual;
    attempt([&] { actual = run_form(device, tried, inputs); });
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const model::ValueId id = tried.graph.outputs[i];
      if (actual[i].size() != expected[i].size()) return place_of(tried.graph, id) + ": its size differs";
      if (const auto fault = deviation_of(tried.graph.dtype(id), actual[i], expected[i],
                                          model_tolerance(form.descriptors())))
        return fmt::format("{}: {}", place_of(tried.graph, id), *fault);
    }
    return "";
  };
  const std::string whole = first_fault(form);
  if (whole.empty()) return "";
  // Storing the layers changes what is fused, so the fault may not show again.
  const std::string layer = first_fault(with_layers_exposed(form));
  return layer.empty() ? whole + ", and no layer differs when it is stored by itself"
                       : "the first layer to differ is " + layer;
}

}  // namespace kiln::tools
