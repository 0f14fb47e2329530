// ONNX models as Kiln's graphs. In a build without ONNX, whatever would read a model refuses.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <kiln/descriptor.h>

#include "tools/common/npy.h"

namespace kiln::importer {

using tools::NpyArray;

/// Whether the file's name ends in `.onnx`.
bool is_model_path(const std::string& path);

using DimValues = std::map<std::string, std::int64_t>;

/// Reads arguments such as `batch=1`.
DimValues parse_dims(const std::vector<std::string>& arguments);

/// A whole model as one graph, with the elements of each of the graph's inputs.
struct BoundModel {
  Descriptor descriptor;
  std::vector<std::string> inputs;
};

/// `files` are the .npy files of the model's inputs. Refuses a model with any node that Kiln cannot run.
BoundModel bind_model(const std::string& path, const std::vector<std::string>& files);

/// Where a tensor's elements come from. A constant is a Constant node's value, or folded from others.
enum class Source { input, initializer, constant, computed };

struct TensorUse {
  std::string name;
  Source source = Source::computed;
  std::optional<TensorType> type;
  std::function<NpyArray()> fold;  ///< Set for a constant.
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

struct Subgraph {
  Descriptor descriptor;
  std::string json;  ///< With the model's names, as at its first use.
};

struct Extraction {
  std::vector<Subgraph> subgraphs;  ///< Equal ones once.
  std::vector<Stage> stages;        ///< In an order in which they can run.
  std::vector<TensorUse> outputs;
  std::size_t folded_nodes = 0;
};

Extraction extract(const std::string& path, const DimValues& dims);

/// Some lines on how many nodes went where, and on why each kind was left out.
std::string summarize(const Extraction& extraction);

}  // namespace kiln::importer
