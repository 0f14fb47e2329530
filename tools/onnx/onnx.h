// The parts of an ONNX model that Kiln supports, as graphs.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <kiln/descriptor.h>

#include "runtime/model/onnx/named_dims.h"
#include "runtime/model/onnx/network.h"
#include "tools/common/npy.h"

namespace kiln::importer {

using tools::NpyArray;

struct TensorUse {
  ValueId value;
  std::string name;
  Source source = Source::computed;
  std::optional<TensorType> type;
  std::function<NpyArray()> fold;  ///< Set for a constant.
  Extents formulas = {};           ///< The elements, if that is the source.
};

/// A subgraph, or one node that is left out.
struct Stage {
  std::optional<std::size_t> subgraph;  ///< Its place in the manifest.
  std::vector<std::string> nodes;       ///< Their names, which a model may leave empty.
  std::vector<std::string> ops;
  std::string reason;  ///< Why it is left out.
  std::vector<TensorUse> inputs;
  std::vector<TensorUse> outputs;
};

struct ExtractedGraph {
  Descriptor descriptor;
  std::string json;  ///< With the model's names, as at its first use.
};

struct Extraction {
  std::vector<ExtractedGraph> subgraphs;  ///< Equal ones once.
  std::vector<Stage> stages;              ///< In an order in which they can run.
  std::vector<TensorUse> outputs;
  std::size_t folded_nodes = 0;
  std::map<std::string, std::string> names;  ///< For each name in the formulas, the model's own.
  std::vector<Condition> conditions;
  std::vector<std::string> warnings;
};

/// The named dims that `dims` does not fix stay named.
Extraction extract(const std::string& path, const Sizes& dims);

/// Some lines on how many nodes went where, and on why each kind was left out.
std::string summarize(const Extraction& extraction);

}  // namespace kiln::importer
