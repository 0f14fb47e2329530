#pragma once

#include <mutex>
#include <string>
#include <vector>

#include <kiln/descriptor.h>

#include "generator/descriptor/json_text.h"
#include "generator/flow/flow.h"
#include "generator/ir/ir.h"

namespace kiln {

/// A graph's nodes as the user named them, for drawings. Values are numbered: the inputs, then each node's
/// outputs.
struct Outline {
  struct Node {
    std::string label;
    std::vector<int> inputs;
    std::vector<int> outputs;
  };

  std::vector<std::string> values;
  std::vector<Node> nodes;  ///< A flow's origins count these.
  std::vector<int> outputs;
};

struct Descriptor::State {
  /// The canonical form, with these output types.
  std::string spelled(const std::vector<TensorType>& views) const;
  /// Fused on first use, so that a hit in the cache does not pay for that.
  const ir::Program& program() const;

  std::string type;
  /// The canonical JSON members without the outputs, and for a single op without the inputs.
  std::string attributes;
  std::string json;
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
  flow::Flow flow;
  Outline outline;
  bool runs_in_place = false;
  bool reads_outputs = false;

 private:
  mutable std::once_flag is_lowered_;
  mutable ir::Program program_;
};

Descriptor read_descriptor(const Json& object);

}  // namespace kiln
