#include "generator/fuse/place.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

#include "generator/base/arithmetic.h"

namespace kiln::fuse {
namespace {

std::int64_t round_down_quotient(std::int64_t value, std::int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

/// How often `base` goes into `value`. With names it is a guess, and the caller checks what is left.
Extent whole_multiples(const Extent& value, const Extent& base) {
  if (base.is_fixed()) {
    return divide(value - value.constant_term(), base).quotient +
           round_down_quotient(value.constant_term(), base.number());
  }
  const Division parts = divide(value, base);
  return surely_at_most(0, parts.remainder) ? parts.quotient : parts.quotient - 1;
}

template <typename Change>
void change_places(Domain& domain, Change change) {
  change(domain.result);
  std::ranges::for_each(domain.axes, change);
}

/// Divides the terms of `place` that are multiples of `base`, and takes out and returns the others.
Place take_remainder(const Domain& domain, Place& place, const Extent& base) {
  Place rest = domain.zero();
  for (std::size_t loop = 0; loop < domain.loops.size(); ++loop) {
    const std::optional<Extent> quotient = exact_quotient(place.strides[loop], base);
    if (!quotient) rest.strides[loop] = place.strides[loop];
    place.strides[loop] = quotient.value_or(0);
  }
  for (const ir::Indirect& term : std::exchange(place.indirect, {})) {
    const std::optional<Extent> quotient = exact_quotient(term.stride, base);
    (quotient ? place : rest).indirect.push_back({term.index, quotient.value_or(term.stride), term.extent});
  }
  rest.offset = place.offset;
  place.offset = whole_multiples(domain.range(rest).lowest, base);
  rest.offset -= place.offset * base;
  return rest;
}

/// Splits a loop that runs through several multiples of `base`.
std::optional<Domain> split_at_base(const Domain& domain, const Place& rest, const Extent& base) {
  for (int loop = 0; loop < count_of(domain.loops); ++loop) {
    if (rest.strides[loop] == 0) continue;
    const std::optional<Extent> inner = exact_quotient(base, rest.strides[loop].magnitude());
    const std::optional<Extent> outer =
        inner ? exact_quotient(domain.loops[loop].extent, *inner) : std::nullopt;
    if (inner && outer && *outer != 1 && surely_at_most(0, *inner) && surely_at_most(0, *outer))
      return domain.split(loop, *inner);
  }
  return std::nullopt;
}

/// The same for a loop whose last round is short. One part has the steps that this round has too.
std::vector<Domain> split_unevenly(const Domain& domain, const Place& rest, const Extent& base) {
  for (int loop = 0; base.is_fixed() && loop < count_of(domain.loops); ++loop) {
    const ir::Loop& whole = domain.loops[loop];
    const std::int64_t extra = whole.extent.constant_term() % base.number();
    const Extent rounds = exact_quotient(whole.extent - extra, base).value_or(0);
    if (rest.strides[loop] != 1 || whole.reduces || extra == 0 || rounds == 0) continue;
    Domain padded = domain;
    padded.loops[loop].extent = (rounds + 1) * base;
    const Domain split = padded.split(loop, base);
    return {split.part(loop + 1, 0, extra), split.part(loop + 1, extra, base).part(loop, 0, rounds)};
  }
  return {};
}

/// The steps of `loop` at which `index` has just crossed a boundary, in their order.
/// A step that straddles a boundary becomes a part of its own, and is cut along another loop later.
Extents fixed_cuts(const Domain& domain, const Place& index, int loop, const flow::Dims& boundaries) {
  const std::int64_t stride = index.strides[loop].number();
  Place first_step = index;
  first_step.strides[loop] = 0;
  const ir::AddressRange range = domain.range(first_step);
  std::set<std::int64_t> cuts;
  for (const Extent& boundary : boundaries) {
    for (const Extent& start : {range.lowest, range.highest}) {
      const std::int64_t gap = (start - boundary).number();
      const std::int64_t cut =
          stride > 0 ? -round_down_quotient(gap, stride) : round_down_quotient(gap, -stride) + 1;
      if (cut > 0 && cut < domain.loops[loop].extent.number()) cuts.insert(cut);
    }
  }
  return {cuts.begin(), cuts.end()};
}

/// The same with names, for an index that only counts up along the loop. Empty unless the order is sure.
Extents named_cuts(const Domain& domain, const Place& index, int loop, const flow::Dims& boundaries) {
  const auto still_loops = std::ranges::count(index.strides, Extent(0));
  if (index.strides[loop] != 1 || still_loops != count_of(domain.loops) - 1) return {};
  Extents cuts;
  for (const Extent& boundary : boundaries) cuts.push_back(boundary - index.offset);
  const bool is_sure =
      surely_at_most(0, cuts.front()) && surely_at_most(cuts.back(), domain.loops[loop].extent);
  return is_sure ? cuts : Extents{};
}

}  // namespace

Domain::Domain(const flow::Dims& dims) : result{.strides = dense_strides(dims)} {
  for (const Extent& extent : dims) {
    // Loops that do not run have no stride in any place, so they never stand in the way.
    if (extent == 1) result.strides[loops.size()] = 0;
    loops.push_back({extent});
  }
  if (are_fixed(dims)) return;
  for (std::size_t axis = 0; axis < dims.size(); ++axis)
    axes.emplace_back(zero()).strides[axis] = dims[axis] == 1 ? 0 : 1;
}

Place Domain::step() const {
  Place place = zero();
  Extent stride = 1;
  for (int loop = count_of(loops) - 1; loop >= 0; --loop) {
    if (!loops[loop].reduces) continue;
    place.strides[loop] = stride;
    stride *= loops[loop].extent;
  }
  return place;
}

Extent Domain::steps() const {
  return range(step()).highest + 1;
}

Domain Domain::split(int loop, const Extent& inner) const {
  Domain finer = *this;
  finer.loops[loop].extent = inner;
  finer.loops.insert(finer.loops.begin() + loop,
                     {divide(loops[loop].extent, inner).quotient, loops[loop].reduces});
  change_places(finer, [&](Place& place) {
    place.strides.insert(place.strides.begin() + loop, place.strides[loop] * inner);
  });
  return finer;
}

Domain Domain::part(int loop, const Extent& first, const Extent& end) const {
  Domain piece = *this;
  piece.loops[loop].extent = end - first;
  change_places(piece, [&](Place& place) {
    place.offset += first * place.strides[loop];
    if (end - first == 1) place.strides[loop] = 0;
  });
  return piece;
}

void Domain::add_sweep(const Extent& steps) {
  loops.push_back({steps, true});
  change_places(*this, [](Place& place) { place.strides.emplace_back(); });
}

Digits digits_of(const Domain& domain, Place place, const flow::Dims& dims) {
  std::vector<Place> axes(dims.size(), domain.zero());
  if (dims.empty()) return {axes};
  // What is left at the end goes to the outermost axis that can be more than 0.
  int outermost = 0;
  while (outermost + 1 < count_of(dims) && dims[outermost] == 1) ++outermost;
  for (int axis = count_of(dims) - 1; axis > outermost; --axis) {
    axes[axis] = take_remainder(domain, place, dims[axis]);
    const auto [lowest, highest] = domain.range(axes[axis]);
    if (!surely_at_most(0, lowest) || !surely_below(highest, dims[axis]))
      return {.finer = split_at_base(domain, axes[axis], dims[axis]),
              .uneven = split_unevenly(domain, axes[axis], dims[axis])};
  }
  axes[outermost] = std::move(place);
  return {axes};
}

Place combine(const Domain& domain, const std::vector<Place>& axes, const Extents& strides) {
  Place sum = domain.zero();
  for (std::size_t axis = 0; axis < axes.size(); ++axis) add_scaled(sum, axes[axis], strides[axis]);
  return sum;
}

std::vector<Domain> cut_at(const Domain& domain, const Place& index, const flow::Dims& boundaries) {
  if (!index.indirect.empty() || domain.loops.empty()) return {};
  const auto magnitude = [](const Extent& stride) { return std::abs(stride.typical()); };
  const auto loop =
      static_cast<int>(std::ranges::max_element(index.strides, {}, magnitude) - index.strides.begin());
  if (domain.loops[loop].reduces) return {};
  const auto [lowest, highest] = domain.range(index);
  const bool is_fixed = lowest.is_fixed() && highest.is_fixed() && are_fixed(boundaries);
  Extents cuts = (is_fixed ? fixed_cuts : named_cuts)(domain, index, loop, boundaries);
  cuts.push_back(domain.loops[loop].extent);
  std::vector<Domain> parts;
  parts.reserve(cuts.size());
  Extent first = 0;
  for (const Extent& cut : cuts) {
    if (cut != first) parts.push_back(domain.part(loop, std::exchange(first, cut), cut));
  }
  if (parts.size() == 1) parts.clear();
  return parts;
}

}  // namespace kiln::fuse
