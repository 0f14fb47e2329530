#pragma once

#include <unordered_map>

#include <kiln/runtime.h>

#include "runtime/model/graph.h"

namespace kiln::model {

/// A model's weights on its device, each once however many forms read it. One thread at a time.
class WeightStore {
 public:
  explicit WeightStore(Runtime runtime) : runtime_(std::move(runtime)) {}

  /// Computes and uploads those that are new. Refuses weights that the device has no room for.
  std::vector<Tensor> load(const Graph& graph, const Values& weights);

 private:
  /// Views of a few buffers, since a launch costs more for each buffer that it uses.
  std::vector<Tensor> allocate(const Graph& graph, const Values& weights);

  Runtime runtime_;
  /// By their recipes. Small ones are left to their forms, of which there may be ever new ones.
  std::unordered_map<std::string, Tensor> shared_;
  std::size_t bytes_ = 0;
};

}  // namespace kiln::model
