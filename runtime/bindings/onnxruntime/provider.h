#pragma once

#include "runtime/bindings/onnxruntime/device.h"
#include "runtime/model/onnx/model_graph.h"

namespace kiln::provider {

/// Kiln's part in one session.
class Provider : public OrtEp {
 public:
  Provider(Device& device, Settings settings, const OrtLogger* logger);

 private:
  /// Claims the compiled nodes. Returns a reason for each node that is not for the search to place.
  std::vector<std::string> settle_plain_cases(const std::vector<Ort::ConstNode>& nodes,
                                              OrtEpGraphSupportInfo* claims);
  void claim_nodes(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* claims);
  /// Sets `compiled` if the session writes a compiled model.
  OrtNodeComputeInfo* compile(const Ort::ConstGraph& graph, const Ort::ConstNode& fused, OrtNode*& compiled);

  Device& device_;
  const Settings settings_;
  const OrtLogger* logger_;
  const std::shared_ptr<SharedRuntime> shared_;
  const std::string compatibility_;
  /// ONNX Runtime drops the initializers that only nested graphs read, so a compiled node reads them too.
  std::vector<importer::StoredTensor> captured_;
  /// Then a run uploads only the caller's inputs, which outlive it.
  bool has_every_node_ = false;
};

/// What the kernels in a compiled model depend on.
std::string compatibility_of(const DeviceInfo& device);

}  // namespace kiln::provider
