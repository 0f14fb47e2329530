#pragma once

#include "runtime/bindings/onnxruntime/compiled_model.h"
#include "runtime/bindings/onnxruntime/device.h"
#include "runtime/model/model_state.h"

namespace kiln::provider {

/// A subgraph as a model, which reads and writes ONNX Runtime's tensors where they lie. Thread-safe.
class FusedNode : public OrtNodeComputeInfo {
 public:
  /// `node` is the one that stands for the subgraph in the session.
  FusedNode(Device& device, const Runtime& runtime, const BoundGraph& bound, const ModelOptions& options,
            const Ort::ConstNode& node);

  const std::vector<Descriptor>& descriptors() const { return model_->descriptors; }

 private:
  /// Device memory that one run holds.
  using Loans = std::vector<std::shared_ptr<void>>;

  void compute(const Ort::KernelContext& context);
  Tensor tensor_of(const Ort::ConstValue& value, const TensorType& type);
  Tensor input_tensor(const Ort::ConstValue& value, Loans& loans);
  Tensor scratch(const TensorType& type, Loans& loans);

  Device& device_;
  std::shared_ptr<detail::ModelState> model_;
  /// Where each of the model's is among the node's.
  std::vector<std::size_t> input_positions_;
  std::vector<std::size_t> output_positions_;
};

}  // namespace kiln::provider
