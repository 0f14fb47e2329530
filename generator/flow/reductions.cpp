#include "generator/flow/reductions.h"

#include <algorithm>
#include <limits>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"

namespace kiln::flow {
namespace {

using ir::Op;

Dims with_unit_axes(Dims dims, const std::vector<int>& axes) {
  for (const int axis : axes) dims[axis] = 1;
  return dims;
}

/// How many parts would give a large device enough independent work; 1 if there is enough.
std::int64_t wanted_parts(const Dims& dims, const std::vector<int>& axes, Length length) {
  constexpr std::int64_t neighbours = 32;  // Results side by side in memory go to one group.
  constexpr std::int64_t enough_groups = 256;
  constexpr std::int64_t worth_a_pass = 128 * 1024;
  constexpr std::int64_t least_part = 8 * 1024;
  const Extent results = product_of(with_unit_axes(dims, axes));
  if (!results.is_fixed()) return 1;
  const std::int64_t side_by_side = product_of({dims.begin() + axes.back() + 1, dims.end()}).typical();
  const std::int64_t groups =
      ceil_div(results.number(), std::clamp<std::int64_t>(side_by_side, 1, neighbours));
  // Results side by side make for large groups, of which half as many will do.
  if (groups == 0 || groups >= (side_by_side < neighbours ? enough_groups : enough_groups / 2)) return 1;
  const std::int64_t work =
      product_of(dims).typical(static_cast<std::int64_t>(groups == 1 ? length : Length::row)) / groups;
  return work < worth_a_pass ? 1 : std::min(8 * enough_groups / groups, work / least_part);
}

/// The outermost axis that divides into about enough parts, which leaves them long runs of memory; else the
/// longest.
int axis_to_cut(const Dims& dims, const std::vector<int>& axes, std::int64_t parts) {
  for (const int axis : axes) {
    for (std::int64_t fewer = parts; are_fixed(dims) && fewer > parts / 2; --fewer) {
      if (dims[axis].number() % fewer == 0) return axis;
    }
  }
  return *std::ranges::max_element(axes, {}, [&](int axis) { return dims[axis].typical(); });
}

/// The length of a part. One that leaves no remainder saves a pass, and a multiple of 8 allows vectors.
std::int64_t part_length(const Dims& dims, const std::vector<int>& axes, int axis, std::int64_t parts) {
  if (!dims[axis].is_fixed()) {
    // The count of parts follows the extent.
    constexpr std::int64_t elements_a_part = 32 * 1024;
    Dims others = dims;
    others[axis] = 1;
    const std::int64_t length = floor_pow2(elements_a_part / reduced_count(others, axes).typical());
    return axis + 1 == count_of(dims) ? length : std::max<std::int64_t>(length / 128, 1);
  }
  const std::int64_t extent = dims[axis].number();
  for (const std::int64_t multiple : {axis == axes.back() ? 8 : 1, 1}) {
    for (std::int64_t fewer = parts; fewer > parts / 4 && fewer > 1; --fewer) {
      if (extent % (fewer * multiple) == 0) return extent / fewer;
    }
  }
  return round_up(ceil_div(extent, parts), extent >= 64 * parts ? 8 : 1);
}

/// A value cut along an axis into parts of one length, with a new axis for them, and a remainder likewise.
std::vector<ValueId> cut_into_parts(Builder& flow, ValueId value, int axis, std::int64_t length) {
  const Dims dims = flow.dims(value);
  const auto shaped = [&](const Extent& first, const Extent& parts, const Extent& each) {
    Dims result = dims;
    result[axis] = each;
    result.insert(result.begin() + axis, parts);
    return flow.reshape(flow.slice(value, axis, first, parts * each), result);
  };
  const Extent parts = floor_div(dims[axis], length);
  const Extent rest = excess(dims[axis] - parts * length);
  std::vector<ValueId> runs{shaped(0, parts, length)};
  if (rest != 0) runs.push_back(shaped(parts * length, 1, rest));
  return runs;
}

ValueId reduce_at_once(Builder& flow, std::string_view name, Op op, ValueId value,
                       const std::vector<int>& axes) {
  const Dims kept = with_unit_axes(flow.dims(value), axes);
  const Extent count = reduced_count(flow.dims(value), axes);
  if (op == Op::reduce_arg_max && count == 1) return flow.constant("first", DType::u32, 0, kept);
  if (count == 0)
    return flow.constant("identity", flow.type(value), ir::identity_bits(op, flow.type(value)), kept);
  return count == 1 ? value : flow.reshape(flow.reduce(name, op, value, axes), kept);
}

/// Joins the runs of neighbouring reduced axes, so that the longest can be cut into many parts.
ValueId join_reduced_axes(Builder& flow, ValueId value, std::vector<int>& axes) {
  const Dims dims = flow.dims(value);
  const auto reduces = [given = axes](int axis) { return std::ranges::count(given, axis) > 0; };
  Dims joined;
  axes.clear();
  for (int axis = 0; axis < count_of(dims); ++axis) {
    if (reduces(axis) && reduces(axis - 1)) {
      joined.back() *= dims[axis];
      continue;
    }
    if (reduces(axis)) axes.push_back(count_of(joined));
    joined.push_back(dims[axis]);
  }
  return flow.reshape(value, joined);
}

/// An integer that sorts as reduce_max sorts floats: NaN on top, -0 below +0, and denormals in their place on
/// a device that flushes them.
ValueId sort_key(Builder& flow, ValueId value) {
  const DType key = integer_type(bytes_of(flow.type(value)), true);
  const ValueId bits = flow.bit_cast("bits", key, value);
  const ValueId is_negative = flow.apply("is_negative", Op::less, {bits, flow.constant("zero", key, 0)});
  const ValueId mirrored =
      flow.apply("mirrored", Op::sub, {flow.constant("highest", key, highest_integer(key)), bits});
  const std::uint64_t nan_count = (std::uint64_t{1} << mantissa_bits(flow.type(value))) - 1;
  return flow.apply("key", Op::sub,
                    {flow.apply("rank", Op::select, {is_negative, mirrored, bits}),
                     flow.constant("nan_count", key, nan_count)});
}

/// A named extent may hold no whole part. Their total then has no element, so only the remainder is launched.
ValueId total_with_remainder(Builder& flow, std::string_view name, Op op,
                             const std::vector<ValueId>& partials, int axis) {
  Dims dims = flow.dims(partials[0]);
  dims.insert(dims.begin(), any_of(dims[axis]));
  std::vector<Source> sources = same_axes(dims.size() - 1);
  for (Source& source : sources) ++source.axis;
  const ValueId totals = reduce_at_once(flow, name, op, flow.view(partials[0], dims, sources), {axis + 1});

  const DType type = flow.type(totals);
  sources = same_axes(dims.size() - 1);
  sources.insert(sources.begin(), {.is_bounded = true});
  const ValueId whole =
      flow.bounded_view(totals, flow.dims(partials[1]), sources, ir::identity_bits(op, type));
  if (op == Op::reduce_sum || op == Op::reduce_prod)
    return flow.apply(name, op == Op::reduce_sum ? Op::add : Op::mul, {whole, partials[1]});
  if (!is_float(type)) return flow.apply(name, Op::max, {whole, partials[1]});
  const ValueId is_beaten =
      flow.apply("is_beaten", Op::less, {sort_key(flow, whole), sort_key(flow, partials[1])});
  return flow.apply(name, Op::select, {is_beaten, partials[1], whole});
}

/// Reduces about `parts` parts of the axis `cut`, and then their results.
ValueId reduce_in_parts(Builder& flow, std::string_view name, Op op, ValueId value, std::vector<int> axes,
                        int cut, std::int64_t parts) {
  const Dims dims = flow.dims(value);
  const Dims kept = with_unit_axes(dims, axes);
  std::vector<ValueId> partials = cut_into_parts(flow, value, cut, part_length(dims, axes, cut, parts));
  for (int& axis : axes) axis += axis >= cut ? 1 : 0;
  for (ValueId& partial : partials) partial = reduce_at_once(flow, name, op, partial, axes);
  return flow.reshape(dims[cut].is_fixed() || partials.size() == 1
                          ? reduce_at_once(flow, name, op, flow.concat(partials, cut), {cut})
                          : total_with_remainder(flow, name, op, partials, cut),
                      kept);
}

/// The first element of each reduced row. Where a named row may be empty, it is read through an index, since
/// such a load is guarded.
ValueId first_along(Builder& flow, ValueId value, const std::vector<int>& axes) {
  const Dims dims = flow.dims(value);
  std::vector<Source> sources = same_axes(dims.size());
  std::vector<ValueId> indices;
  for (const int axis : axes) {
    sources[axis] = {};
    if (surely_below(0, dims[axis])) continue;
    indices.push_back(flow.constant("first", DType::u32, 0));
    sources[axis].index = count_of(indices);
  }
  return flow.view(value, with_unit_axes(dims, axes), std::move(sources), indices);
}

}  // namespace

Extent reduced_count(const Dims& dims, const std::vector<int>& axes) {
  Dims reduced;
  for (const int axis : axes) reduced.push_back(dims[axis]);
  return product_of(reduced);
}

ValueId reduce_keeping(Builder& flow, std::string_view name, Op op, ValueId value,
                       const std::vector<int>& axes, Length length) {
  if (axes.empty()) return value;
  const std::int64_t parts = wanted_parts(flow.dims(value), axes, length);
  if (parts == 1) return reduce_at_once(flow, name, op, value, axes);

  std::vector<int> joined_axes = axes;
  const ValueId joined = join_reduced_axes(flow, value, joined_axes);
  const Dims dims = flow.dims(joined);
  const int cut = axis_to_cut(dims, joined_axes, parts);
  return flow.reshape(reduce_in_parts(flow, name, op, joined, joined_axes, cut, parts),
                      with_unit_axes(flow.dims(value), axes));
}

ValueId reduce_taps(Builder& flow, std::string_view name, Op op, ValueId value,
                    const std::vector<int>& axes) {
  const Dims dims = flow.dims(value);
  const std::int64_t parts = wanted_parts(dims, axes, Length::row);
  if (parts == 1) return reduce_at_once(flow, name, op, value, axes);
  // Of the axes that are long enough, the outermost leaves each part the longest runs of memory.
  const int cut = *std::ranges::max_element(
      axes, {}, [&](int axis) { return std::min(dims[axis].typical(), ceil_div(parts, 4)); });
  return reduce_in_parts(flow, name, op, value, axes, cut, parts);
}

std::optional<RowWeights> weigh_in_parts(Builder& flow, ValueId value, int axis) {
  const Dims dims = flow.dims(value);
  const std::int64_t parts = wanted_parts(dims, {axis}, Length::row);
  if (parts == 1) return std::nullopt;

  const auto weights_below = [&](ValueId terms, ValueId peak) {
    return flow.apply("weight", Op::exp, {flow.apply("shifted", Op::sub, {terms, peak})}, ir::rough_exp);
  };
  // The peaks and the totals are stored as one value, so that a single region computes both.
  const auto stored_together = [&](ValueId peak, ValueId total) {
    const ValueId both = flow.pin(flow.concat({peak, total}, axis + 1));
    return RowWeights{flow.slice(both, axis + 1, 0, 1), flow.slice(both, axis + 1, 1, 1)};
  };
  std::vector<ValueId> peaks;
  std::vector<ValueId> totals;
  for (const ValueId run : cut_into_parts(flow, value, axis, part_length(dims, {axis}, axis, parts))) {
    // A part that is masked whole must weigh 0, and not NaN.
    const ValueId lowest = flow.number(DType::f32, double{std::numeric_limits<float>::lowest()});
    peaks.push_back(flow.apply("peak", Op::max,
                               {reduce_at_once(flow, "peak", Op::reduce_peak, run, {axis + 1}), lowest}));
    totals.push_back(
        reduce_at_once(flow, "total", Op::reduce_sum, weights_below(run, peaks.back()), {axis + 1}));
  }
  const RowWeights own = stored_together(flow.concat(peaks, axis), flow.concat(totals, axis));
  const ValueId peak = reduce_at_once(flow, "peak", Op::reduce_peak, own.peak, {axis});
  const ValueId rescaled = flow.apply("total", Op::mul, {own.total, weights_below(own.peak, peak)});
  const RowWeights row =
      stored_together(peak, reduce_at_once(flow, "total", Op::reduce_sum, rescaled, {axis}));
  const Dims kept = with_unit_axes(dims, {axis});
  return RowWeights{flow.reshape(row.peak, kept), flow.reshape(row.total, kept)};
}

ValueId plain_mean(Builder& flow, ValueId value, const std::vector<int>& axes, Length length) {
  const ValueId sum = reduce_keeping(flow, "sum", Op::reduce_sum, value, axes, length);
  const Extent count = reduced_count(flow.dims(value), axes);
  return flow.apply("mean", Op::div, {sum, flow.amount("count", flow.type(value), count)});
}

Mean mean_in_parts(Builder& flow, ValueId value, const std::vector<int>& axes, Length length) {
  const ValueId zero = flow.number(DType::f32, 0.0);
  const Extent count = reduced_count(flow.dims(value), axes);
  if (surely_at_most(count, 1)) return {zero, plain_mean(flow, value, axes, length)};

  const auto sum_of = [&](ValueId terms) {
    return reduce_keeping(flow, "sum", Op::reduce_sum, terms, axes, length);
  };
  const auto size_of = [&](ValueId sum) { return flow.apply("size", Op::abs, {sum}); };
  const ValueId first = first_along(flow, value, axes);
  const ValueId sum = sum_of(value);
  const ValueId surplus = sum_of(flow.apply("surplus", Op::sub, {value, first}));
  // The first element may be an outlier or infinite, so it counts only where it lies close to the mean.
  const ValueId margin = flow.apply("margin", Op::mul, {size_of(surplus), flow.number(DType::f32, 16.0)});
  const ValueId is_close = flow.apply("is_close", Op::less, {margin, size_of(sum)});
  const ValueId total = flow.apply("total", Op::select, {is_close, surplus, sum});
  return {flow.apply("base", Op::select, {is_close, first, zero}),
          flow.apply("mean", Op::div, {total, flow.amount("count", DType::f32, count)})};
}

ValueId arg_max_keeping(Builder& flow, ValueId value, int axis) {
  const auto place_along = [&](ValueId operand, int along) {
    return flow.cast("place", DType::i64,
                     reduce_at_once(flow, "first_peak", Op::reduce_arg_max, operand, {along}));
  };
  const Dims dims = flow.dims(value);
  const std::int64_t parts = wanted_parts(dims, {axis}, Length::any);
  if (parts == 1) return place_along(value, axis);

  const std::int64_t length = part_length(dims, {axis}, axis, parts);
  std::vector<ValueId> peaks;
  std::vector<ValueId> places;
  for (const ValueId run : cut_into_parts(flow, value, axis, length)) {
    peaks.push_back(reduce_at_once(flow, "peak", Op::reduce_max, run, {axis + 1}));
    places.push_back(place_along(run, axis + 1));
  }
  const ValueId part = place_along(flow.pin(flow.concat(peaks, axis)), axis);
  std::vector<Source> sources = same_axes(dims.size() + 1);
  sources[axis] = {.index = 1};
  const ValueId within = flow.view(flow.pin(flow.concat(places, axis)), flow.dims(part), sources,
                                   {flow.cast("part", DType::u32, part)});
  const ValueId start = flow.apply("start", Op::mul, {part, flow.number(DType::i64, length)});
  return flow.reshape(flow.apply("place", Op::add, {start, within}), with_unit_axes(dims, {axis}));
}

ValueId reverse_order(Builder& flow, ValueId value) {
  const DType type = flow.type(value);
  if (is_float(type)) return flow.apply("negated", Op::neg, {value});
  return flow.apply("inverted", Op::sub,
                    {flow.constant("ones", type, highest_integer(word_type(type))), value});
}

}  // namespace kiln::flow
