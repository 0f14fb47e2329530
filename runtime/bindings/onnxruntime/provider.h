#pragma once

#include "runtime/bindings/onnxruntime/device.h"

namespace kiln::provider {

/// Kiln's part in one session.
class Provider : public OrtEp {
 public:
  Provider(Device& device, Settings settings, const OrtLogger* logger);

 private:
  void claim_nodes(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* claims) const;
  /// Sets `compiled` if the session writes a compiled model.
  OrtNodeComputeInfo* compile(const Ort::ConstGraph& graph, const Ort::ConstNode& fused, OrtNode*& compiled);

  Device& device_;
  const Settings settings_;
  const OrtLogger* logger_;
  const std::shared_ptr<SharedRuntime> shared_;
  const std::string compatibility_;
};

/// What the kernels in a compiled model depend on.
std::string compatibility_of(const DeviceInfo& device);

}  // namespace kiln::provider
