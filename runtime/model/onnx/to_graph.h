#pragma once

#include "runtime/model/graph.h"
#include "runtime/model/onnx/network.h"

namespace kiln::importer {

/// The steps that the outputs need, none of which may be left out. Work on weights stays as steps, even where
/// the network calls it folded, so that rewrites can see it. Single numbers and fills are baked into the
/// code. If `foldable` is given, no tensor of another name counts as a constant.
model::Graph to_graph(Network& network, const Names* foldable = nullptr);

}  // namespace kiln::importer
