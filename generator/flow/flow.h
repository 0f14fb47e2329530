// The dataflow that ops are made of: a few kinds of whole-tensor values, with no loops yet.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include <kiln/types.h>

#include "generator/extent/requirement.h"
#include "generator/ir/ir.h"
#include "generator/layout/value_type.h"

namespace kiln::flow {

/// A value's position in its flow. A value uses only earlier ones.
using ValueId = int;
using Dims = Extents;

inline constexpr int none = -1;

enum class Kind {
  input,      ///< Number `axis` of the descriptor.
  constant,   ///< `bits` in every element.
  extent,     ///< The named `amount`, as a number of rank 0.
  position,   ///< Each element's index along `axis`.
  reshape,    ///< The operand's elements in their order, under these dims.
  view,       ///< Elements of the first operand, chosen by `sources`.
  concat,     ///< Along `axis`. No operand is empty.
  scalar,     ///< `op` on the operands, which all have these dims.
  reduce,     ///< `op` over the operand's `axes`, which the result lacks.
  algorithm,  ///< The one in `bits`, as `layout` has it. It is always stored.
};

/// Where a view reads along one axis of its operand: offset + step * (its own index along `axis`), plus
/// any window's term, or else the element of the operand numbered `index`, which has the view's dims and is
/// always in range.
struct Source {
  int axis = none;
  Extent offset = 0;
  std::int64_t step = 1;
  int index = none;
  /// A window also moves by `dilation` with each step along this axis of the view.
  int window = none;
  std::int64_t dilation = 1;
  /// The place may lie outside the operand, and the view then has its `bits` there.
  bool is_bounded = false;
};

/// The loop that runs along an operand's axis. With an outer one too, the two count as digits.
struct Along {
  int loop;
  int outer = none;
};

/// The loops of one of ir/algorithms.h, and how each operand and the result lie in them.
struct AlgorithmLayout {
  Dims loops;
  Extents result_strides;
  std::vector<std::vector<Along>> operand_axes = {};
};

struct Value {
  /// Whether it is a rounding to f16 or bf16 that a consumer in the same kernel may skip.
  bool is_optional() const { return op == ir::Op::cast && bits == ir::optional_rounding; }

  Kind kind = Kind::constant;
  DType type = DType::f32;
  Dims dims = {};
  std::vector<ValueId> operands = {};
  std::string_view name = "value";  ///< A literal, never a user's text.
  ir::Op op = ir::Op::constant;
  std::uint64_t bits = 0;
  int axis = 0;
  std::vector<int> axes = {};
  std::vector<Source> sources = {};
  Dims starts = {};  ///< Where each operand of a concat begins.
  ir::Requantization requantization = {};
  Extent amount = {};
  std::shared_ptr<const AlgorithmLayout> layout = {};
  /// It is always written to memory.
  bool is_pinned = false;
  /// A sum that makes a matrix product or a convolution. It gets a region to itself.
  bool is_product = false;
  /// Set on the concats and the view that `Builder::interleave` makes one product of.
  bool is_interleaved = false;
  int origin = none;  ///< The graph node that made it, if one did.
};

/// Reports `index` unless `in_range`. It goes when `guarded` is dropped.
struct Check {
  ValueId in_range = none;
  ValueId index = none;
  ValueId bound = none;
  ValueId guarded = none;
};

struct Flow {
  std::vector<ValueType> inputs;
  std::vector<ValueType> outputs;
  std::vector<Value> values;
  /// One for each output. They all differ, and none is an input.
  std::vector<ValueId> results;
  std::vector<Check> checks;
  /// Every name that it uses.
  std::vector<std::string> names;
  std::vector<Requirement> requirements;
};

}  // namespace kiln::flow
