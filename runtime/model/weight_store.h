#pragma once

#include <unordered_map>

#include <kiln/runtime.h>

#include "runtime/model/graph.h"

namespace kiln::model {

/// A model's weights on its device, each once however many nodes and forms read it. They are streamed from
/// the file, through any work on them, into a few buffers. One thread at a time.
class WeightStore {
 public:
  explicit WeightStore(Runtime runtime) : runtime_(std::move(runtime)) {}

  /// Each lives as long as a form holds it.
  using Weights = std::vector<std::shared_ptr<const Tensor>>;

  /// Computes and uploads those that are new. Refuses weights that the device has no room for.
  Weights load(const Graph& graph, const Values& weights);

 private:
  /// Views of a few buffers, since a launch costs more for each buffer that it uses.
  std::vector<Tensor> allocate(const Graph& graph, const Values& weights);
  void write(const Graph& graph, const Values& weights, const std::vector<Tensor>& tensors);

  Runtime runtime_;
  /// By their recipes.
  std::unordered_map<std::string, std::weak_ptr<const Tensor>> shared_;
};

}  // namespace kiln::model
