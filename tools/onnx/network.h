// A model in Kiln's terms: values of fixed shapes, and the Kiln ops that each of its nodes became.
#pragma once

#include <deque>

#include <kiln/options.h>

#include "tools/onnx/model.h"
#include "tools/onnx/onnx.h"

namespace kiln::importer {

using ValueId = int;
using Values = std::vector<ValueId>;

struct Value {
  std::string name = {};
  Source source = Source::computed;
  std::optional<Shape> shape = {};
  std::string shapeless_because = {};
  int step = -1;  ///< The step that computes it, if any.
  int node = -1;  ///< The node that made it, if any.
  Loader load = {};
  std::optional<Scalar> fill = {};  ///< Set if every element is known to be this.
  bool is_knowable = false;         ///< Whether its elements can be had before the model runs.
  std::optional<std::string> bytes = {};

  bool is_constant() const { return source == Source::initializer || source == Source::constant; }
};

/// One Kiln op.
struct Step {
  std::string attributes;  ///< As JSON members, the type first.
  Values inputs;
  Values outputs;
};

enum class Fate { translated, folded, left_out };

struct NetworkNode {
  std::string name;
  std::string op;
  std::string label;  ///< For messages.
  Fate fate = Fate::translated;
  std::string reason = {};  ///< Why it is left out.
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

  ValueId add(Value value);
  /// Refuses a value that Kiln has no type for.
  TensorType type(ValueId id) const;
  /// The elements of a knowable value. Folding happens here, so only for what something asks for.
  const std::string& bytes(ValueId id);
  std::vector<Scalar> elements(ValueId id);

 private:
  void evaluate(const Step& step);
};

std::string pack_elements(DType dtype, const std::vector<Scalar>& elements);
double to_double(const Scalar& number);
/// An infinity in place of a number that would round past a float type's largest.
double overflow_to_infinity(DType dtype, double number);
/// Truncates. Refuses what is beyond 64 bits.
std::int64_t to_integer(const Scalar& number);

}  // namespace kiln::importer
