// An ONNX model as plain data.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <kiln/types.h>

#include "generator/extent/extent.h"
#include "runtime/model/bytes.h"

namespace kiln::importer {

using Dims = std::vector<std::int64_t>;

/// ONNX's number for a dtype, as Kiln lacks some of them. 0 is unknown.
using ElementType = std::int64_t;

/// These lie two to a byte, and are read only where they are dequantized.
inline constexpr ElementType uint4_element = 21;
inline constexpr ElementType int4_element = 22;
inline bool is_4_bit(ElementType element) {
  return element == uint4_element || element == int4_element;
}

std::optional<DType> find_dtype(ElementType element);
/// Refuses an element type that Kiln lacks.
DType dtype_of(ElementType element);
ElementType element_of(DType dtype);
std::string describe_element(ElementType element);

struct Shape {
  ElementType element = 0;
  Extents dims;
};

struct StoredTensor {
  std::string name;
  Shape shape;
  std::shared_ptr<TensorData> data;
};

/// A number, a name, or neither.
struct DeclaredDim {
  std::optional<std::int64_t> extent;
  std::string name;
};

/// What a model says about a tensor's type.
struct Declaration {
  std::string name;
  ElementType element = 0;
  std::optional<std::vector<DeclaredDim>> dims;
};

struct ModelGraph;
using Subgraph = std::shared_ptr<const ModelGraph>;

/// In a function's body, it stands for one of the call's attributes.
struct AttributeReference {
  std::string name;
};

/// The empty alternative stands for the kinds that no supported op has.
using Attribute = std::variant<std::monostate, std::int64_t, double, std::string, Dims, std::vector<double>,
                               std::vector<std::string>, StoredTensor, Subgraph, AttributeReference>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Node {
  /// Its op and its name, for messages.
  std::string label() const;
  /// All that it reads, captures too.
  std::vector<std::string> operands() const;

  std::string name;
  std::string op;  ///< With its domain in front, unless that is ONNX's own.
  std::int64_t opset = 0;
  std::vector<std::string> inputs = {};  ///< An omitted input or output is empty.
  std::vector<std::string> outputs = {};
  std::vector<std::string> captures = {};  ///< What the node's own graphs read from outside.
  Attributes attributes = {};
  std::string overload = {};
  /// The NodeProto, for as long as the file is open.
  std::string_view message = {};
};

struct ModelGraph {
  std::vector<Declaration> inputs;  ///< Without those that have an initializer.
  std::vector<Declaration> outputs;
  std::vector<Declaration> intermediates;
  std::vector<StoredTensor> initializers;
  std::vector<Node> nodes;  ///< Each after those that it reads from.
  /// Whether a run may give inputs of other dims than the declared ones.
  bool dims_are_hints = false;
  bool takes_seed = false;  ///< As its last input.
};

struct Function {
  ModelGraph body;
  Attributes defaults;
};

struct OnnxModel {
  ModelGraph graph;
  /// By their ops and overloads.
  std::map<std::pair<std::string, std::string>, Function> functions;
  /// Keeps the file open.
  std::shared_ptr<const void> owner;
};

/// An op's name as a Node has it.
std::string qualified_op(std::string_view domain, std::string_view op);
std::string_view plain_domain(std::string_view domain);

/// Sets the nodes' captures, and sorts the nodes, as some exporters do not. Refuses a cycle.
void link_nodes(ModelGraph& graph);

/// The graph, with each call of one of the model's own functions replaced by that function's body.
ModelGraph inline_functions(OnnxModel model);

/// A graph with random ops gets one more input: a seed for the nodes that have one too, and one for the
/// others.
ModelGraph with_seed_input(ModelGraph graph);
TensorType seed_type();

}  // namespace kiln::importer
