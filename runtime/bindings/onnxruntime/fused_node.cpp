#include "runtime/bindings/onnxruntime/fused_node.h"

#include "runtime/bindings/onnxruntime/graph_reader.h"
#include "runtime/core/runtime_state.h"
#include "runtime/core/tensor_view.h"
#include "runtime/model/host.h"
#include "runtime/model/runs.h"

namespace kiln::provider {
namespace {

/// The count of `outer` stands for one that is not among them.
std::vector<std::size_t> positions_among(const std::vector<Ort::ConstValueInfo>& outer,
                                         const std::vector<ModelTensor>& own, const BoundGraph& bound) {
  const std::vector<std::string> names = names_of(outer);
  std::vector<std::size_t> positions;
  positions.reserve(own.size());
  for (const ModelTensor& tensor : own) {
    const auto renamed = bound.outer_names.find(tensor.name);
    positions.push_back(
        std::ranges::find(names, renamed != bound.outer_names.end() ? renamed->second : tensor.name) -
        names.begin());
  }
  return positions;
}

/// ONNX Runtime checks the model's own inputs. What it declares of other values may be stale.
importer::ModelGraph with_dims_as_hints(importer::ModelGraph graph) {
  graph.dims_are_hints = true;
  return graph;
}

}  // namespace

FusedNode::FusedNode(Device& device, const Runtime& runtime, const BoundGraph& bound,
                     const ModelOptions& options, const Ort::ConstNode& node)
    : OrtNodeComputeInfo{},
      device_(device),
      model_(detail::make_shared_until_fork<detail::ModelState>(runtime, with_dims_as_hints(bound.graph),
                                                                options, "")),
      input_positions_(positions_among(node.GetInputs(), model_->inputs, bound)),
      output_positions_(positions_among(node.GetOutputs(), model_->outputs, bound)) {
  ort_version_supported = api_version;
  CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext* /*context*/, void** state) -> OrtStatus* {
    *state = self;
    return nullptr;
  };
  ReleaseState = [](OrtNodeComputeInfo* /*self*/, void* /*state*/) {};
  Compute = [](OrtNodeComputeInfo* self, void* /*state*/, OrtKernelContext* context) {
    return guarded([&] { static_cast<FusedNode*>(self)->compute(Ort::KernelContext(context)); });
  };
}

Tensor FusedNode::tensor_of(const Ort::ConstValue& value, const TensorType& type) {
  if (type.element_count() == 0) return model_->runtime.empty(type);
  if (device_.has_memory()) return device_.memory().tensor_at(value.GetTensorRawData(), type);
  return host_tensor(*state_of(model_->runtime).backend, type, bytes_in(value));
}

Tensor FusedNode::scratch(const TensorType& type, Loans& loans) {
  if (!device_.has_memory()) return model_->runtime.empty(type);
  return device_.memory().tensor_at(loans.emplace_back(device_.memory().borrow(type.span_bytes())).get(),
                                    type);
}

Tensor FusedNode::input_tensor(const Ort::ConstValue& value, Loans& loans) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  const TensorType type{importer::dtype_of(info.GetElementType()), info.GetShape()};
  // ONNX Runtime's own MemcpyFromHost leaves its result on the host.
  if (!device_.has_memory() || !is_host(ep_api().Value_GetMemoryDevice(value))) return tensor_of(value, type);
  Tensor uploaded = scratch(type, loans);
  model_->runtime.write(uploaded, value.GetTensorRawData(), type.span_bytes());
  return uploaded;
}

void FusedNode::compute(const Ort::KernelContext& context) {
  Loans loans;
  model::Tensors inputs;
  for (std::size_t i = 0; i < input_positions_.size(); ++i)
    inputs.emplace(model_->inputs[i].name, input_tensor(context.GetInput(input_positions_[i]), loans));
  const std::size_t output_count = context.GetOutputCount();
  std::vector<std::pair<Tensor, Tensor>> copies;
  model::run_into(*model_, inputs, [&](std::size_t position, const TensorType& type) {
    if (output_positions_[position] == output_count) return scratch(type, loans);
    Tensor output =
        tensor_of(Ort::ConstValue(context.GetOutput(output_positions_[position], type.dims)), type);
    // A past and its present may be bound to one tensor, and a plan cannot write over what it reads.
    const auto overlaps = [&](const auto& input) { return view_of(input.second).meets(view_of(output)); };
    return std::ranges::any_of(inputs, overlaps) ? copies.emplace_back(scratch(type, loans), output).first
                                                 : output;
  });
  for (const auto& [from, to] : copies) copy_within(model_->runtime, from, to);
}

}  // namespace kiln::provider
