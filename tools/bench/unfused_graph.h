#pragma once

#include <vector>

#include <kiln/kiln.h>

namespace kiln::tools {

/// A graph's nodes as plans of their own, each with its tensors.
class UnfusedGraph {
 public:
  UnfusedGraph(Runtime& runtime, const Descriptor& graph, const std::vector<Tensor>& inputs);

  void enqueue() const;
  const std::vector<Tensor>& outputs() const { return outputs_; }

 private:
  struct Step {
    Plan plan;
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
  };

  std::vector<Step> steps_;
  std::vector<Tensor> outputs_;
};

}  // namespace kiln::tools
