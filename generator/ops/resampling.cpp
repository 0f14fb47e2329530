#include "generator/ops/resampling.h"

#include <limits>
#include <numeric>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/flow/reductions.h"

namespace kiln {
namespace {

using flow::ValueId;

Extent size_bound(const Extent& value) {
  return positive_part(value) + positive_part(-value);
}

/// Whole-number arithmetic along one axis of the output. Its values have `rank` axes, and 1 along the others.
class AxisArithmetic {
 public:
  /// `margin` is how far beyond its places the arithmetic goes.
  AxisArithmetic(flow::Builder& flow, const ResizedAxis& axis, const Places& places, int rank,
                 const Extent& margin)
      : flow_(flow), from_(axis.from) {
    const Extent most = size_bound(places.first) + size_bound(places.step) * axis.to +
                        places.denominator * (axis.from + 2) + margin;
    flow.require_at_most(most, std::int64_t{1} << 62,
                         fmt::format("the places along axis {} are too fine for 63 bits", axis.axis));
    type_ = surely_at_most(most, std::numeric_limits<std::int32_t>::max()) ? DType::i32 : DType::i64;
    numerator_ = plus(times(count_along(axis.axis, axis.to, rank), places.step), places.first);
  }

  /// Of each place.
  ValueId numerator() const { return numerator_; }

  ValueId count_along(int axis, const Extent& extent, int rank) const {
    flow::Dims dims(rank, 1);
    dims[axis] = extent;
    return flow_.position("position", type_, std::move(dims), axis);
  }
  ValueId number(const Extent& value) const {
    if (value.is_fixed()) return flow_.number(type_, value.number());
    const ValueId positive = flow_.amount("amount", type_, positive_part(value));
    const Extent negative = positive_part(-value);
    return negative == 0
               ? positive
               : flow_.apply("amount", ir::Op::sub, {positive, flow_.amount("amount", type_, negative)});
  }
  ValueId plus(ValueId value, const Extent& more) const {
    return more == 0 ? value : flow_.apply("place", ir::Op::add, {value, number(more)});
  }
  ValueId times(ValueId value, const Extent& factor) const {
    return factor == 1 ? value : flow_.apply("place", ir::Op::mul, {value, number(factor)});
  }
  /// Rounds towards 0.
  ValueId over(ValueId value, const Extent& divisor) const {
    return divisor == 1 ? value : flow_.apply("whole", ir::Op::div, {value, number(divisor)});
  }
  /// The nearest index of the input.
  ValueId clamped(ValueId index) const {
    const ValueId above = flow_.apply("index", ir::Op::max, {index, number(0)});
    return flow_.apply("index", ir::Op::min, {above, number(excess(from_ - 1))});
  }
  /// The same, in the type that a view takes.
  ValueId index(ValueId wanted) const { return flow_.cast("index", word_type(type_), clamped(wanted)); }

 private:
  flow::Builder& flow_;
  Extent from_;
  DType type_ = DType::i64;
  ValueId numerator_ = flow::none;
};

/// Places whose floors are the given ones' nearest elements, in their lowest terms.
Places rounded_down(const Places& given, Nearest rounding) {
  Places places = given;
  if (rounding == Nearest::round_prefer_floor || rounding == Nearest::round_prefer_ceil) {
    const int tie = rounding == Nearest::round_prefer_floor ? -1 : 0;
    places = {2 * given.first + given.denominator + tie, 2 * given.step, 2 * given.denominator};
  }
  if (rounding == Nearest::ceil) places.first += given.denominator - 1;
  if (!are_fixed({places.first, places.step, places.denominator})) return places;
  const std::int64_t shared = std::gcd(places.step.number(), places.denominator.number());
  return {-ceil_div(-places.first.number(), shared), places.step.number() / shared,
          places.denominator.number() / shared};
}

/// Weighs the input's elements around each place of one axis. Tap 0 is the last that is not past the place.
class Weigher {
 public:
  Weigher(flow::Builder& flow, const ResizedAxis& axis, const Filter& filter, int rank)
      : flow_(flow),
        axis_(axis),
        filter_(filter),
        arithmetic_(flow, axis, axis.places, rank, reach(axis, filter)) {
    // No place that counts lies at -1 or below, so this division rounds down.
    const Extent& denominator = axis.places.denominator;
    const ValueId shifted = arithmetic_.plus(arithmetic_.numerator(), denominator);
    next_ = arithmetic_.over(shifted, denominator);
    const ValueId rest = flow.apply("rest", ir::Op::sub, {shifted, arithmetic_.times(next_, denominator)});
    fraction_ = scaled(flow.cast("rest", DType::f32, rest), {1, denominator});
  }

  static bool widens(const ResizedAxis& axis, const Filter& filter) {
    return filter.antialiases && !surely_at_most(axis.scale.denominator, axis.scale.numerator);
  }
  /// The taps run from 1 less this, up to this.
  static Extent reach(const ResizedAxis& axis, const Filter& filter) {
    const int own = filter.is_cubic ? 2 : 1;
    return widens(axis, filter) ? larger(ceil_div(own * axis.scale.denominator, axis.scale.numerator), own)
                                : own;
  }

  struct Tap {
    ValueId index;
    ValueId weight;
    /// Where a named axis turns out to be kept, a neighbour's infinity must not reach the sum as a NaN.
    ValueId is_left_out = flow::none;

    ValueId weigh(flow::Builder& flow, ValueId value) const {
      const ValueId term = flow.apply("term", ir::Op::mul, {value, weight});
      if (is_left_out == flow::none) return term;
      return flow.apply("term", ir::Op::select, {is_left_out, flow.number(DType::f32, -0.0), term});
    }
  };

  /// Each tap by itself, for a filter that does not widen.
  std::vector<Tap> each_tap() const {
    const std::int64_t last = reach(axis_, filter_).number();
    std::vector<Tap> taps;
    for (std::int64_t tap = 1 - last; tap <= last; ++tap) {
      const ValueId wanted = arithmetic_.plus(next_, tap - 1);
      ValueId weight = tap == 0 ? remainder_of(1, fraction_) : fraction_;
      if (filter_.is_cubic) {
        const ValueId distance = tap == 0  ? fraction_
                                 : tap < 0 ? plus(fraction_, 1)
                                           : remainder_of(static_cast<double>(tap), fraction_);
        weight = tap == 0 || tap == 1 ? inner_cubic(distance) : outer_cubic(distance);
      }
      taps.push_back(
          {arithmetic_.index(wanted), unless_excluded(weight, wanted), tap == 0 ? flow::none : is_kept()});
    }
    if (!filter_.excludes_outside) return taps;
    ValueId total = taps[0].weight;
    for (std::size_t i = 1; i < taps.size(); ++i)
      total = flow_.apply("total", ir::Op::add, {total, taps[i].weight});
    for (Tap& tap : taps) tap.weight = flow_.apply("weight", ir::Op::div, {tap.weight, total});
    return taps;
  }

  /// All taps, along `tap_axis`.
  Tap taps_along(int tap_axis) const {
    const Extent last = reach(axis_, filter_);
    const ValueId count = arithmetic_.count_along(tap_axis, 2 * last, count_of(flow_.dims(next_)));
    const ValueId wanted = flow_.apply("wanted", ir::Op::add, {arithmetic_.plus(next_, -last), count});
    const ValueId tap = flow_.cast("tap", DType::f32, arithmetic_.plus(count, 1 - last));
    ValueId distance =
        flow_.apply("distance", ir::Op::abs, {flow_.apply("distance", ir::Op::sub, {tap, fraction_})});
    if (const auto& [grown, given] = axis_.scale; widens(axis_, filter_))
      distance = scaled(distance, {smaller(grown, given), given});
    const ValueId weight = unless_excluded(weight_at(distance), wanted);
    const ValueId total = flow::reduce_taps(flow_, "total", ir::Op::reduce_sum, weight, {tap_axis});
    Tap taps{arithmetic_.index(wanted), flow_.apply("weight", ir::Op::div, {weight, total})};
    if (axis_.is_kept == 0) return taps;
    const ValueId is_centre = flow_.apply("is_centre", ir::Op::equal, {tap, real(0)});
    taps.is_left_out = flow_.apply("is_left_out", ir::Op::select,
                                   {is_centre, flow_.constant("no", DType::boolean, 0), is_kept()});
    return taps;
  }

 private:
  ValueId real(double value) const { return flow_.number(DType::f32, value); }
  ValueId is_kept() const {
    if (axis_.is_kept == 0) return flow::none;
    return flow_.apply("is_kept", ir::Op::equal, {arithmetic_.number(axis_.is_kept), arithmetic_.number(1)});
  }
  ValueId plus(ValueId value, double more) const {
    return flow_.apply("weight", ir::Op::add, {value, real(more)});
  }
  ValueId remainder_of(double whole, ValueId part) const {
    return flow_.apply("weight", ir::Op::sub, {real(whole), part});
  }
  ValueId times(ValueId left, ValueId right) const {
    return flow_.apply("weight", ir::Op::mul, {left, right});
  }
  ValueId scaled(ValueId value, const Ratio& ratio) const {
    if (are_fixed({ratio.numerator, ratio.denominator}))
      return times(value, real(static_cast<double>(ratio.numerator.number()) /
                               static_cast<double>(ratio.denominator.number())));
    return times(value, flow_.apply("ratio", ir::Op::div,
                                    {flow_.amount("amount", DType::f32, ratio.numerator),
                                     flow_.amount("amount", DType::f32, ratio.denominator)}));
  }

  // Keys' kernel, at distances up to 1 and from 1 to 2. In factors, it is exactly 0 at both.
  ValueId inner_cubic(ValueId distance) const {
    const ValueId slope = plus(times(distance, real(filter_.cubic_coefficient + 2.0)), -1);
    return times(plus(distance, -1), plus(times(slope, distance), -1));
  }
  ValueId outer_cubic(ValueId distance) const {
    const ValueId gap = plus(distance, -2);
    return times(times(plus(distance, -1), real(filter_.cubic_coefficient)), times(gap, gap));
  }
  ValueId weight_at(ValueId distance) const {
    const ValueId held = flow_.apply("distance", ir::Op::min, {distance, real(filter_.is_cubic ? 2 : 1)});
    if (!filter_.is_cubic) return remainder_of(1, held);
    const ValueId is_inner = flow_.apply("is_inner", ir::Op::less, {held, real(1)});
    return flow_.apply("weight", ir::Op::select, {is_inner, inner_cubic(held), outer_cubic(held)});
  }
  ValueId unless_excluded(ValueId weight, ValueId wanted) const {
    if (!filter_.excludes_outside) return weight;
    const ValueId is_inside = flow_.apply("is_inside", ir::Op::equal, {wanted, arithmetic_.clamped(wanted)});
    return flow_.apply("weight", ir::Op::select, {is_inside, weight, real(0)});
  }

  flow::Builder& flow_;
  const ResizedAxis& axis_;
  const Filter& filter_;
  AxisArithmetic arithmetic_;
  /// The index of tap 1.
  ValueId next_ = flow::none;
  ValueId fraction_ = flow::none;
};

/// The input as f32 under `dims`, which start with the output's, at one index for each resized axis.
ValueId sample(OpContext& op, const std::vector<ResizedAxis>& axes, const flow::Dims& dims,
               const std::vector<ValueId>& indices) {
  std::vector<flow::Source> sources = flow::same_axes(op.inputs()[0].dims.size());
  for (int i = 0; i < count_of(axes); ++i) sources[axes[i].axis] = {.index = i + 1};
  return op.flow().cast("wide", DType::f32, op.flow().view(op.input(0), dims, std::move(sources), indices));
}

/// Blends along the axes after those that `chosen` has an index for.
ValueId blend(OpContext& op, const std::vector<ResizedAxis>& axes,
              const std::vector<std::vector<Weigher::Tap>>& taps, const std::vector<ValueId>& chosen) {
  if (chosen.size() == axes.size()) return sample(op, axes, op.outputs()[0].dims, chosen);
  flow::Builder& flow = op.flow();
  ValueId sum = flow::none;
  for (const Weigher::Tap& tap : taps[chosen.size()]) {
    std::vector<ValueId> further = chosen;
    further.push_back(tap.index);
    const ValueId term = tap.weigh(flow, blend(op, axes, taps, further));
    sum = sum == flow::none ? term : flow.apply("blend", ir::Op::add, {sum, term});
  }
  return sum;
}

/// One sum over the taps of all axes, so that no partly resized tensor goes through memory.
ValueId sum_over_taps(OpContext& op, const std::vector<ResizedAxis>& axes, const Filter& filter) {
  constexpr std::int64_t many_lines = 8;
  flow::Builder& flow = op.flow();
  flow::Dims dims = op.outputs()[0].dims;
  const int rank = count_of(dims) + count_of(axes);
  std::vector<int> tap_axes;
  std::vector<ValueId> indices;
  std::vector<Weigher::Tap> weighers;
  for (const ResizedAxis& axis : axes) {
    Weigher::Tap taps = Weigher(flow, axis, filter, rank).taps_along(tap_axes.emplace_back(count_of(dims)));
    dims.push_back(2 * Weigher::reach(axis, filter));
    indices.push_back(taps.index);
    // A table of the weights is larger than a line of the input, so it pays only where many lines share it.
    flow::Dims lines = op.inputs()[0].dims;
    lines[axis.axis] = 1;
    if (!surely_below(product_of(lines), many_lines)) taps.weight = flow.pin(taps.weight);
    weighers.push_back(taps);
  }
  ValueId terms = sample(op, axes, dims, indices);
  for (const Weigher::Tap& taps : weighers) terms = taps.weigh(flow, terms);
  return flow.reshape(flow::reduce_taps(flow, "blend", ir::Op::reduce_sum, terms, tap_axes),
                      op.outputs()[0].dims);
}

}  // namespace

ValueId take_nearest(OpContext& op, const std::vector<ResizedAxis>& axes, Nearest rounding) {
  flow::Builder& flow = op.flow();
  const flow::Dims& result = op.outputs()[0].dims;
  // Whole repeats and whole steps need no indices. An axis of repeats follows the one that it stretches.
  flow::Dims dims;
  std::vector<flow::Source> sources;
  std::vector<std::pair<ResizedAxis, Places>> indexed;
  for (int own = 0; own < count_of(result); ++own) {
    flow::Source& source = sources.emplace_back(flow::Source{count_of(dims)});
    dims.push_back(result[own]);
    const auto axis = std::ranges::find(axes, own, &ResizedAxis::axis);
    if (axis == axes.end()) continue;
    const Places places = rounded_down(axis->places, rounding);
    if (places.first == 0 && places.step == 1 && axis->to == axis->from * places.denominator) {
      dims.back() = axis->from;
      dims.push_back(places.denominator);
    } else if (places.denominator == 1 && places.step.is_fixed() && !axis->extrapolates &&
               surely_at_most(0, places.first) &&
               surely_below(places.first + places.step * (axis->to - 1), axis->from)) {
      source = {source.axis, places.first, places.step.number()};
    } else {
      indexed.emplace_back(*axis, places).first.axis = source.axis;
      source = {.index = count_of(indexed)};
    }
  }
  std::vector<ValueId> indices;
  for (const auto& [axis, places] : indexed) {
    const AxisArithmetic arithmetic(flow, axis, places, count_of(dims), 0);
    indices.push_back(arithmetic.index(arithmetic.over(arithmetic.numerator(), places.denominator)));
  }
  return flow.reshape(flow.view(op.input(0), std::move(dims), std::move(sources), indices), result);
}

ValueId interpolate(OpContext& op, const std::vector<ResizedAxis>& axes, const Filter& filter) {
  // Up to 16 taps are written out.
  const bool has_few_taps = axes.size() <= (filter.is_cubic ? 2 : 4);
  if (!has_few_taps ||
      std::ranges::any_of(axes, [&](const ResizedAxis& axis) { return Weigher::widens(axis, filter); }))
    return sum_over_taps(op, axes, filter);
  std::vector<std::vector<Weigher::Tap>> taps;
  taps.reserve(axes.size());
  for (const ResizedAxis& axis : axes)
    taps.push_back(Weigher(op.flow(), axis, filter, count_of(op.outputs()[0].dims)).each_tap());
  return blend(op, axes, taps, {});
}

ValueId extrapolate(flow::Builder& flow, ValueId value, const std::vector<ResizedAxis>& axes,
                    std::uint64_t fill) {
  for (const ResizedAxis& axis : axes) {
    if (!axis.extrapolates) continue;
    const AxisArithmetic arithmetic(flow, axis, axis.places, count_of(flow.dims(value)), 0);
    const ValueId last = arithmetic.number(excess(axis.from - 1) * axis.places.denominator);
    const ValueId is_before =
        flow.apply("is_before", ir::Op::less, {arithmetic.numerator(), arithmetic.number(0)});
    const ValueId is_after = flow.apply("is_after", ir::Op::less, {last, arithmetic.numerator()});
    for (const ValueId is_outside : {is_before, is_after})
      value = flow.apply("extrapolated", ir::Op::select,
                         {is_outside, flow.constant("fill", flow.type(value), fill), value});
  }
  return value;
}

}  // namespace kiln
