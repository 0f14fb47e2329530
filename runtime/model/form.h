// A model as descriptors. Most models have a single form, with all their dims named. One that needs numbers
// for some dims, or the elements of an input, has a form for each value of those.
#pragma once

#include <set>

#include <kiln/model.h>

#include "generator/descriptor/binder.h"
#include "runtime/model/graph.h"

namespace kiln::model {

/// One of the inputs of a run. Its elements are read only if they fix a shape, an attribute or a branch.
struct RunInput {
  TensorType type;
  Loader load = {};
};

/// The part of a form that runs as one plan. It ends where a size that depends on data must be read.
struct Segment {
  /// The values of the descriptor's names. Refuses types for which it does not mean what the model does.
  SizeArray sizes_for(const std::vector<RunInput>& given) const;
  /// Whether `step` serves these values of the hot names.
  bool is_step(const Sizes& sizes) const;

  /// It takes `inputs`, of which the graph's own come first, and then the weights.
  Descriptor descriptor;
  Values inputs;
  Values weights;
  Values outputs;
  /// For each of the descriptor's nodes, the model's own.
  std::vector<std::vector<std::string>> origins;
  std::vector<Requirement> conditions = {};
  /// The names that are baked in for a size that comes often. Those that grow with a state are not.
  std::vector<std::string> hot_names = descriptor.names();
  /// With a state, the descriptor with all those at 1: a step of decoding.
  std::optional<Descriptor> step = {};
};

struct Form {
  bool has_elements(const std::vector<RunInput>& inputs) const;
  /// Whether its first segment takes these types.
  bool takes(const std::vector<RunInput>& inputs) const;
  /// All that it compiles.
  std::vector<Descriptor> descriptors() const;

  Graph graph;
  std::vector<Segment> segments;
  /// The name of a size, the value that gives it, and the empty tensor that tells it to later segments.
  struct Carrier {
    std::string name;
    ValueId size;
    ValueId tensor;
  };
  std::vector<Carrier> carriers = {};
  /// The elements of the inputs that it is baked for, by their positions.
  std::map<std::size_t, std::string> baked_inputs = {};
  std::vector<std::string> warnings = {};
  /// The model's tensors that follow from none of its names.
  std::set<std::string> constants = {};
};

/// A tidy graph's descriptors, with the constants that they read folded into weights.
Form form_of(Graph graph);

}  // namespace kiln::model
