// Whether Kiln can run all of a model.
#pragma once

#include "runtime/model/onnx/network.h"

namespace kiln::importer {

/// If an output needs a node that is left out: one that is left out for want of numbers for some names, or
/// else of an input's elements. Null if there is none.
const NetworkNode* awaited_node(const Network& network);

/// Each refuses a model whose outputs need what Kiln cannot run, and names one node of each such kind.
void check_all_supported(const Network& network);
/// This needs no shapes, and looks into both branches of an If.
void check_ops_are_known(const ModelGraph& graph);

}  // namespace kiln::importer
