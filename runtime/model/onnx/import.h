// Translates a model's nodes into Kiln's ops, whose own rules give the shapes.
// A node that reads only shapes, initializers and constants is folded, which means computed at import. So
// that a small model cannot take much memory, a result stays with the kernels if it is larger than both its
// inputs and `largest_grown_constant`, or if a step to it is bulky (see Network::forget_if_bulky).
#pragma once

#include "runtime/model/onnx/named_dims.h"
#include "runtime/model/onnx/translation.h"

namespace kiln::importer {

struct GivenInput {
  std::optional<Shape> shape;
  Loader load = {};  ///< Set if its elements are at hand.
};

/// The inputs as they are declared, without their elements.
std::vector<GivenInput> shapes_of(const std::vector<Declaration>& inputs, const NamedDims& dims);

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

/// Translates, folds or leaves out each node. Refuses a model that is wrong, or wrong for these inputs, or
/// that gives an output another dtype than the declared one. Other dims than the declared ones get a warning.
Network import_graph(const ModelGraph& graph, const std::vector<GivenInput>& inputs, const NamedDims& dims,
                     const ImportOptions& options);

}  // namespace kiln::importer
