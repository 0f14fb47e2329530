#pragma once

#include "runtime/model/onnx/named_dims.h"
#include "runtime/model/onnx/translation.h"

namespace kiln::importer {

struct GivenInput {
  std::optional<Shape> shape;
  Loader load = {};  ///< Set if its elements are at hand.
};

struct PartialShape {
  ElementType element = 0;
  std::optional<std::vector<std::optional<Extent>>> dims = {};
};

/// A node's inputs and captures, by the names that it reads.
using NamedOperands = std::vector<std::pair<std::string, ValueId>>;

struct ImportOptions {
  /// What can be told of the outputs of a node that is left out, whose operands all have shapes. It refuses,
  /// with the reason, if nothing can. The model's `value_info` fills the gaps. Without this, no shape passes
  /// such a node.
  std::function<std::vector<PartialShape>(Translation&, Network&, const NamedOperands&)> infer_foreign = {};
  /// These are as in Network.
  bool narrows_f64 = false;
  bool names_data_sizes = false;
  bool keeps_state = false;
  /// Whether a node that is wrong is left out too, for another runtime to judge.
  bool leaves_out_faults = false;
};

/// Translates, folds or leaves out each node. Refuses a model that is wrong, or wrong for these inputs.
Network import_graph(const ModelGraph& graph, const std::vector<GivenInput>& inputs, const NamedDims& dims,
                     const ImportOptions& options);

}  // namespace kiln::importer
