#include "tests/support/random_factors.h"

#include <limits>
#include <numeric>

#include "generator/base/dtype.h"

namespace kiln::test {
namespace {

using reference::Dims;
using Operand = GraphDraft::Operand;
using Made = std::optional<Operand>;

/// The value that a node should give, and an axis for it to work on. Each maker gives nothing where it does
/// not apply.
struct Wanted {
  GraphDraft& g;
  const TensorType& type;
  std::int64_t axis;
  std::int64_t earlier_nodes;

  std::int64_t extent() const { return type.dims[axis]; }
  Operand source(const TensorType& given) const { return random_factor(g, given, earlier_nodes); }
  Operand source(std::int64_t along_axis) const {
    TensorType given = type;
    given.dims[axis] = along_axis;
    return source(given);
  }
};

Made transposed(const Wanted& wanted) {
  TensorType given = wanted.type;
  Dims perm(given.dims.size());
  std::iota(perm.begin(), perm.end(), 0);
  std::rotate(perm.begin() + wanted.axis, perm.end() - 1, perm.end());
  for (std::size_t axis = 0; axis < perm.size(); ++axis) given.dims[perm[axis]] = wanted.type.dims[axis];
  return wanted.g.add({{"type", "transpose"}, {"perm", perm}}, {wanted.source(given)});
}

Made padded(const Wanted& wanted) {
  const std::int64_t each = wanted.g.dice.pick({1, 1, 4, 16});
  if (wanted.extent() <= 2 * each) return {};
  Dims padding(wanted.type.dims.size());
  padding[wanted.axis] = each;
  const std::string mode = wanted.g.dice.pick({"constant", "constant", "edge"});
  return wanted.g.add({{"type", "pad"}, {"before", padding}, {"after", padding}, {"mode", mode}},
                      {wanted.source(wanted.extent() - 2 * each)});
}

Made sliced(const Wanted& wanted) {
  using Limits = std::numeric_limits<std::int64_t>;
  const std::int64_t step = wanted.g.dice.pick({-1, -1, -1, -2, 1, 2});
  const std::int64_t skipped = wanted.g.dice.pick({0, 0, 1, 16});
  // A start before the first element is clamped to it, so the slice would not be empty.
  if (wanted.extent() == 0 && step < 0) return {};
  return wanted.g.add({{"type", "slice"},
                       {"axes", {wanted.axis}},
                       {"steps", {step}},
                       {"starts", {step > 0 ? skipped : -1 - skipped}},
                       {"ends", {step > 0 ? Limits::max() : Limits::min()}}},
                      {wanted.source(skipped + wanted.extent() * std::abs(step))});
}

Made repeated(const Wanted& wanted) {
  // If both factors repeat, a sum's roundings all go one way, and the reference expects them to cancel.
  if (is_float(wanted.type.dtype) && wanted.g.has_node("broadcast")) return {};
  return wanted.g.add({{"type", "broadcast"}, {"shape", wanted.type.dims}}, {wanted.source(1)});
}

Made gathered(const Wanted& wanted) {
  constexpr std::int64_t bound = 5;
  const std::string policy = wanted.g.dice.pick({"zero", "clamp", "error"});
  return wanted.g.add(
      {{"type", "gather"}, {"axis", wanted.axis}, {"out_of_range", policy}},
      {wanted.source(bound), wanted.g.indices({wanted.extent()}, {bound}, policy != "error")});
}

Made concatenated(const Wanted& wanted) {
  const std::int64_t first = wanted.extent() / wanted.g.dice.pick({2, 3});
  return wanted.g.add({{"type", "concat"}, {"axis", wanted.axis}},
                      {wanted.source(first), wanted.source(wanted.extent() - first)});
}

Made reshaped(const Wanted& wanted) {
  if (wanted.extent() % 4 != 0 || wanted.type.element_count() == 0 || wanted.type.dims.size() > 5) return {};
  TensorType given = wanted.type;
  given.dims[wanted.axis] /= 4;
  given.dims.insert(given.dims.begin() + wanted.axis + wanted.g.dice.between(0, 1), 4);
  return wanted.g.add({{"type", "reshape"}, {"shape", wanted.type.dims}}, {wanted.source(given)});
}

Made dequantized(const Wanted& wanted) {
  GraphDraft& g = wanted.g;
  const TensorType& type = wanted.type;
  if (!is_float(type.dtype)) return {};
  if (g.dice.between(0, 1) == 0) {
    return g.add({{"type", "dequantize"}, {"output", {{"dtype", name_of(type.dtype)}}}},
                 {wanted.source({DType::i8, type.dims, {}, Quantization{0.0235F, 3}})});
  }
  return g.add({{"type", "dequantize"}, {"axis", wanted.axis}},
               {wanted.source({DType::u8, type.dims}), g.scales({type.dtype, {wanted.extent()}}),
                g.data({DType::u8, {wanted.extent()}})});
}

Made converted(const Wanted& wanted) {
  if (wanted.type.quantization) return {};
  const DType from =
      is_float(wanted.type.dtype) ? wanted.g.dice.pick({DType::f32, DType::f16, DType::i8}) : DType::i32;
  return wanted.g.add({{"type", "cast"}, {"output", {{"dtype", name_of(wanted.type.dtype)}}}},
                      {wanted.source({from, wanted.type.dims})});
}

Made constant(const Wanted& wanted) {
  if (wanted.type.quantization) return {};
  return wanted.g.constant(wanted.type);
}

}  // namespace

Operand random_factor(GraphDraft& g, const TensorType& type, std::int64_t nodes) {
  if (nodes == 0) return g.exactly(type);
  const auto make = g.dice.pick({transposed, transposed, transposed, padded, padded, sliced, sliced, sliced,
                                 repeated, repeated, gathered, gathered, concatenated, reshaped, dequantized,
                                 dequantized, converted, constant});
  const Made made = make({g, type, g.dice.between(0, std::ssize(type.dims) - 1), nodes - 1});
  return made ? *made : g.data(type);
}

}  // namespace kiln::test
