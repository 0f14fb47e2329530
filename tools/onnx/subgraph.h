#pragma once

#include "generator/ops/graph_spec.h"
#include "runtime/model/onnx/network.h"

namespace kiln::importer {

struct BuiltGraph {
  GraphSpec spec;
  Values inputs;
};

/// A graph that runs `nodes`. Formulas and constants of one repeated number are baked in,
/// and whatever else it reads from outside is an input. An empty input follows for each name that stands
/// alone in none of those.
BuiltGraph build_graph(Network& network, const std::vector<int>& nodes, const Values& outputs);

/// Adds the names that a graph needs in order to read this value from outside.
void note_names(const Value& value, Names& names);

/// The most nodes that stand for a value that is baked in.
inline constexpr int most_nodes_of_value = 3;

}  // namespace kiln::importer
