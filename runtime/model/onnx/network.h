// A model in Kiln's terms: values with their shapes, and the Kiln ops that each of its nodes became.
#pragma once

#include <algorithm>
#include <deque>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "generator/extent/requirement.h"
#include "generator/ops/op_spec.h"
#include "runtime/model/onnx/elements.h"
#include "runtime/model/onnx/model_graph.h"

namespace kiln::importer {

using ValueId = int;
using Values = std::vector<ValueId>;
using Names = std::set<std::string>;

/// A constant that grows past this is cheaper to compute in a kernel than to store and read.
constexpr std::size_t largest_grown_constant = 1 << 20;

/// The most elements of a list that the importer makes itself.
inline constexpr std::int64_t longest_table = 1 << 24;

void note_names(const Extents& extents, Names& names);

/// Where a tensor's elements come from. A constant is a Constant node's value, or folded from others.
/// Formulas are folded from named dims. An empty tensor only tells a graph the value of a name.
enum class Source { input, initializer, constant, computed, formulas, empty };

/// What the named dims must meet for the steps to mean what the model does. Most say when the model itself is
/// valid. These rule out sizes that ONNX allows:
/// - A name never broadcasts as a 1, and a slice that is broadcast must not be empty.
/// - A formula in a Reshape must not be -1, nor 0 where ONNX would copy another extent for it.
/// - A Pad must not crop past its data, and a shape that is cast to i32 must fit.
/// A whole model checks them all, and bakes in the sizes that break one.
/// An extracted subgraph checks only those that its own ops need.
struct Condition {
  std::string text;  ///< Two formulas, with `<=` or `==` between them.
  std::string node;
};

inline bool is_one_of(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, op) > 0;
}

struct Value {
  std::string name = {};
  Source source = Source::computed;
  std::optional<Shape> shape = {};
  std::string shapeless_because = {};
  int step = -1;  ///< The step that computes it, if any.
  int node = -1;  ///< The node that made it, if any.
  Loader load = {};
  std::shared_ptr<TensorData> data = {};  ///< Set for one of the model's own tensors.
  std::optional<Scalar> fill = {};        ///< Set if every element is known to be this.
  bool is_knowable = false;               ///< Whether its elements can be had before the model runs.
  bool reads_input = false;               ///< Whether they may differ from run to run.
  bool is_stored = false;                 ///< Whether a file holds its elements.
  std::size_t stored_bytes = 0;           ///< Of the largest stored tensor that it is computed from.
  Names awaits = {};                      ///< It would be knowable if these had numbers.
  std::optional<std::string> bytes = {};
  Extents formulas = {};        ///< Its elements, if they are few and follow from named dims.
  bool stands_for_f64 = false;  ///< It is an f32 where the model has an f64.

  bool is_constant() const { return source == Source::initializer || source == Source::constant; }
  bool is_folded() const { return is_constant() || source == Source::formulas; }
};

/// One Kiln op.
struct Step {
  OpSpec op;
  Values inputs;
  Values outputs;
  Names names = {};  ///< Those in its attributes.
};

/// A node's translation is right only where `slack` is 0 or more.
struct Assumption {
  Extent slack;
  int node;
};

/// An extent whose value is an i64 that the model computes.
struct DataSize {
  std::string name;
  ValueId value;
  int node;
};

enum class Fate { translated, folded, left_out };

struct NetworkNode {
  std::string name;
  std::string op;
  std::string label;  ///< For messages.
  Fate fate = Fate::translated;
  std::string reason = {};     ///< Why it is left out.
  Names awaits = {};           ///< The names that it is left out for.
  bool awaits_inputs = false;  ///< Whether it is left out for the elements of the model's inputs.
  int first_step = 0;
  int end_step = 0;
  Values inputs = {};  ///< Without those that became attributes.
  Values outputs = {};
};

class Network {
 public:
  std::deque<Value> values;
  std::vector<Step> steps;
  std::vector<NetworkNode> nodes;  ///< Each after those that it reads from.
  Values inputs;
  Values outputs;
  std::vector<Assumption> assumptions;
  std::vector<std::string> warnings;
  /// Whether f64 that the model makes from other types is computed in f32, and not left out.
  bool narrows_f64 = false;
  /// Whether a size that depends on data gets a name. Else its node needs the inputs' elements.
  bool names_data_sizes = false;
  std::vector<DataSize> data_sizes;
  /// Whether a present must be its past with more appended.
  bool keeps_state = false;
  ValueId seeds = -1;

  ValueId add(Value value);
  /// `wanted`, or that with a suffix if a value has it.
  std::string unique_name(const std::string& wanted);
  /// The empty tensor whose first extent is this name.
  ValueId carrier_of(const std::string& name);
  /// For the node that is being added. Refuses what can never hold.
  void assume_at_most(const Extent& small, const Extent& large);
  /// The assumptions, each once. With `sizes`, only those that fail there, and need no data size.
  std::vector<Condition> conditions(const std::optional<Bindings>& sizes = {}) const;
  /// All of them, each with its text as the complaint.
  std::vector<Requirement> requirements() const;
  /// The nodes that must run, in order: those that the outputs depend on.
  std::vector<int> live_nodes() const;
  /// The node that must run for the value to exist, or -1.
  int producer_of(ValueId id) const { return values[id].source == Source::computed ? values[id].node : -1; }
  Extent element_count(ValueId id) const;
  /// Refuses a value that Kiln has no type for.
  TensorType type(ValueId id) const;
  /// Leaves a value to the kernels if it is far larger than what the files hold, so that a small model cannot
  /// make the import take much memory or time.
  void forget_if_bulky(ValueId id);
  /// The elements of a knowable value. Folding happens here, so only for what something asks for.
  const std::string& bytes(ValueId id);
  std::vector<Scalar> elements(ValueId id);
  /// The number in every element of a constant, if it has few enough to search.
  std::optional<Scalar> repeated_number(ValueId id);
  /// The ops that make a value from its formulas, each from the one before.
  std::vector<OpSpec> formula_ops(ValueId id) const;

 private:
  void evaluate(const Step& step);

  std::unordered_map<std::string, int> suffixes_;
  std::unordered_set<std::string> taken_names_;
  std::map<std::string, ValueId> carriers_;
};

}  // namespace kiln::importer
