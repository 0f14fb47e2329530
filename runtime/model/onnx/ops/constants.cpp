// Ops whose results are known before the model runs, or follow from its named dims.
#include <algorithm>
#include <cmath>

#include "generator/base/dtype.h"
#include "runtime/model/onnx/ops/expression.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

Values translate_constant(Translation& t) {
  if (const auto tensor = t.attribute<StoredTensor>("value")) return {t.constant(*tensor)};
  if (const auto number = t.attribute<std::int64_t>("value_int")) return {t.filled(DType::i64, {}, *number)};
  if (const auto number = t.attribute<double>("value_float")) return {t.filled(DType::f32, {}, *number)};
  if (const auto list = t.attribute<Dims>("value_ints"))
    return {t.list(DType::i64, {list->begin(), list->end()})};
  if (const auto list = t.attribute<std::vector<double>>("value_floats"))
    return {t.list(DType::f32, {list->begin(), list->end()})};
  t.check_attributes_read();
  refuse("it has no value");
}

Values translate_constant_of_shape(Translation& t) {
  const Extents dims = t.sizes(0);
  const auto tensor = t.attribute<StoredTensor>("value");
  if (!tensor) return {t.filled(DType::f32, dims, 0.0)};
  const DType dtype = dtype_of(tensor->shape.element);
  const std::string bytes(tensor->data->read().view);
  if (bytes.size() != size_of(dtype)) refuse("its value must have one element");
  return {t.filled(dtype, dims, unpack_elements(dtype, bytes).front())};
}

Values translate_shape(Translation& t) {
  const Extents& dims = t.dims(t.input(0));
  const std::int64_t rank = std::ssize(dims);
  const auto clamped = [rank](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const std::int64_t start = clamped(t.integer("start", 0));
  const std::int64_t end = std::max(start, clamped(t.integer("end", rank)));
  return {t.extents({end - start}, {dims.begin() + start, dims.begin() + end})};
}

Values translate_size(Translation& t) {
  const Extents& dims = t.dims(t.input(0));
  return {t.extents({}, {extent_of(dims, 0, dims.size())})};
}

/// A bound of a range, if it is a whole number. Exporters cast an extent to a float for a range of floats.
std::optional<Extent> whole_bound(Translation& t, std::size_t position) {
  const ValueId id = t.input(position);
  const Extents& formulas = t.formulas(t.dtype(id) == DType::f32 ? t.uncast(id) : id);
  if (formulas.size() == 1) return formulas[0];
  const Scalar number = t.baked_scalar(position);
  const double real = to_double(number);
  return real == std::trunc(real) && std::fabs(real) < 0x1p53 ? std::optional(to_integer(number))
                                                              : std::nullopt;
}

/// A kernel makes it, in i64.
ValueId computed_range(Translation& t, const Extent& count, const Extent& start, std::int64_t step) {
  ValueId range = t.positions(count);
  if (step != 1) range = t.apply("mul", {range, t.extents({}, {step})});
  if (start != 0) range = t.apply("add", {range, t.extents({}, {start})});
  return t.cast(range, t.dtype(t.input(0)));
}

/// Nothing if the bounds are all numbers, or if formulas cannot say it.
std::optional<ValueId> named_range(Translation& t) {
  const DType dtype = t.dtype(t.input(0));
  const std::optional<Extent> start = whole_bound(t, 0);
  const std::optional<Extent> limit = whole_bound(t, 1);
  const std::optional<Extent> delta = whole_bound(t, 2);
  if (!start || !limit || !delta || are_fixed({*start, *limit, *delta})) return std::nullopt;
  const std::int64_t step = t.number(*delta, "its step");
  if (step == 0) refuse("the range does not end");
  if (dtype == DType::f32) {
    // Within this, no difference of the bounds is rounded.
    constexpr std::int64_t exact = 1 << 23;
    for (const Extent& bound : {*start, *limit}) {
      t.assume_at_most(-exact, bound);
      t.assume_at_most(bound, exact);
    }
  }
  const Extent length = excess(step > 0 ? *limit - *start : *start - *limit);
  return computed_range(t, ceil_div(length, delta->magnitude()), *start, step);
}

/// In f64 whatever the dtype, as runtimes count: f32's 0.01 is a little small, so 101 steps start below 1.
/// Each element is rounded once, so errors do not add up along the range.
ValueId float_range(Translation& t, DType dtype) {
  const double start = to_double(t.baked_scalar(0));
  const double delta = to_double(t.baked_scalar(2));
  const double steps = std::ceil((to_double(t.baked_scalar(1)) - start) / delta);
  if (delta == 0 || std::isnan(steps) || steps > 0x1p53) refuse("the range does not end");
  if (steps > longest_table) leave_out("a range of more than {} floats is not supported", longest_table);
  return t.table(dtype, static_cast<std::int64_t>(std::max(steps, 0.0)),
                 [=](std::int64_t place) { return start + place * delta; });
}

ValueId integer_range(Translation& t, DType dtype) {
  const std::int64_t start = to_integer(t.baked_scalar(0));
  const std::int64_t limit = to_integer(t.baked_scalar(1));
  const std::int64_t delta = to_integer(t.baked_scalar(2));
  if (delta == 0) refuse("the range does not end");
  // Unsigned, since the bounds may be 2^63 or more apart.
  const auto distance = [](std::int64_t low, std::int64_t high) {
    return low < high ? static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low) : 0;
  };
  const std::uint64_t length = delta > 0 ? distance(start, limit) : distance(limit, start);
  const std::uint64_t step = distance(0, delta) + distance(delta, 0);
  const std::uint64_t steps = length == 0 ? 0 : (length - 1) / step + 1;
  if (steps > std::uint64_t{1} << 53) refuse("the range does not end");
  const auto count = static_cast<std::int64_t>(steps);
  if (count > longest_table) return computed_range(t, count, start, delta);
  return t.table(dtype, count,
                 [=](std::uint64_t place) { return static_cast<std::int64_t>(start + place * delta); });
}

/// Nothing unless its limit or its start is data. Floats would need f64 to be counted, but for 0, 1, 2 and so
/// on.
std::optional<ValueId> range_from_data(Translation& t, DType dtype) {
  if ((!t.is_computed_data(t.input(0)) && !t.is_computed_data(t.input(1))) || !t.is_constant(t.input(2)))
    return std::nullopt;
  const Expression limit{&t, t.scalar_input(1)};
  if (is_float(dtype)) {
    if (!t.is_constant(t.input(0)) || to_double(t.baked_scalar(0)) != 0 || to_double(t.baked_scalar(2)) != 1)
      return std::nullopt;
    const Expression count = limit.through("ceil").cast(DType::i64).through("relu");
    return t.cast(t.positions(t.size_from_data(count.id)), dtype);
  }
  const std::int64_t delta = to_integer(t.baked_scalar(2));
  if (delta == 0) refuse("the range does not end");
  const Expression start = limit.with(t.scalar_input(0)).cast(DType::i64);
  const Expression step = amount(t, delta);
  const Expression count =
      (limit.cast(DType::i64) - start + amount(t, delta > 0 ? delta - 1 : delta + 1)) / step;
  return (start + count_to(t, t.size_from_data(count.through("relu").id)) * step).cast(dtype).id;
}

Values translate_range(Translation& t) {
  t.require("stash_type", element_of(DType::f32));
  const DType dtype = t.dtype(t.input(0));
  if (t.dtype(t.input(1)) != dtype || t.dtype(t.input(2)) != dtype) refuse("its inputs must have one dtype");
  if (dtype == DType::u64) leave_out("u64 is not supported");
  if (const std::optional<ValueId> range = range_from_data(t, dtype)) return {*range};
  if (const std::optional<ValueId> range = named_range(t)) return {*range};
  return {is_float(dtype) ? float_range(t, dtype) : integer_range(t, dtype)};
}

}  // namespace

std::vector<OnnxOp> constant_ops() {
  return {{"Constant", 1, 0, translate_constant},
          {"ConstantOfShape", 9, 1, translate_constant_of_shape},
          {"Range", 11, 3, translate_range},
          {"Shape", 1, 1, translate_shape},
          {"Size", 1, 1, translate_size}};
}

}  // namespace kiln::importer
