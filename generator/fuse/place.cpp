#include "generator/fuse/place.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

#include "generator/arithmetic.h"
#include "generator/layout/tensor_type.h"

namespace kiln::fuse {
namespace {

std::int64_t floor_div(std::int64_t value, std::int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

/// Divides the terms of `place` that are multiples of `base`, and takes out and returns the others.
Place take_remainder(const Domain& domain, Place& place, std::int64_t base) {
  Place rest = domain.zero();
  for (std::size_t loop = 0; loop < domain.loops.size(); ++loop) {
    std::int64_t& stride = place.strides[loop];
    if (stride % base != 0) std::swap(stride, rest.strides[loop]);
    stride /= base;
  }
  std::erase_if(place.indirect, [&](const ir::Indirect& term) {
    if (term.stride % base != 0) rest.indirect.push_back(term);
    return term.stride % base != 0;
  });
  for (ir::Indirect& term : place.indirect) term.stride /= base;
  rest.offset = place.offset;
  place.offset = floor_div(domain.range(rest).lowest, base);
  rest.offset -= place.offset * base;
  return rest;
}

/// Splits a loop that runs through several multiples of `base`.
std::optional<Domain> split_at_base(const Domain& domain, const Place& rest, std::int64_t base) {
  for (int loop = 0; loop < count_of(domain.loops); ++loop) {
    const std::int64_t stride = std::abs(rest.strides[loop]);
    const std::int64_t extent = domain.loops[loop].extent;
    if (stride != 0 && base % stride == 0 && extent > base / stride && extent % (base / stride) == 0)
      return domain.split(loop, base / stride);
  }
  return std::nullopt;
}

}  // namespace

void add_scaled(Place& sum, const Place& term, std::int64_t factor) {
  sum.offset += term.offset * factor;
  for (std::size_t loop = 0; loop < sum.strides.size(); ++loop)
    sum.strides[loop] += term.strides[loop] * factor;
  for (const ir::Indirect& part : term.indirect)
    sum.indirect.push_back({part.index, part.stride * factor, part.extent});
}

Domain::Domain(const flow::Dims& dims) : result{.strides = dense_strides(dims)} {
  for (const std::int64_t extent : dims) {
    // Loops that do not run have no stride in any place, so they never stand in the way.
    if (extent == 1) result.strides[loops.size()] = 0;
    loops.push_back({extent});
  }
}

Place Domain::step() const {
  Place place = zero();
  std::int64_t stride = 1;
  for (int loop = count_of(loops) - 1; loop >= 0; --loop) {
    if (!loops[loop].reduces) continue;
    place.strides[loop] = stride;
    stride *= loops[loop].extent;
  }
  return place;
}

std::int64_t Domain::steps() const {
  return range(step()).highest + 1;
}

Domain::Range Domain::range(const Place& place) const {
  Range range{place.offset, place.offset};
  const auto add = [&range](std::int64_t stride, std::int64_t extent) {
    (stride < 0 ? range.lowest : range.highest) += stride * (extent - 1);
  };
  for (std::size_t loop = 0; loop < loops.size(); ++loop) add(place.strides[loop], loops[loop].extent);
  for (const ir::Indirect& term : place.indirect) add(term.stride, term.extent);
  return range;
}

Domain Domain::split(int loop, std::int64_t inner) const {
  Domain finer = *this;
  finer.loops[loop].extent = inner;
  finer.loops.insert(finer.loops.begin() + loop, {loops[loop].extent / inner, loops[loop].reduces});
  finer.result.strides.insert(finer.result.strides.begin() + loop, result.strides[loop] * inner);
  return finer;
}

Domain Domain::part(int loop, std::int64_t first, std::int64_t end) const {
  Domain smaller = *this;
  smaller.loops[loop].extent = end - first;
  smaller.result.offset += first * result.strides[loop];
  if (end - first == 1) smaller.result.strides[loop] = 0;
  return smaller;
}

Digits digits_of(const Domain& domain, Place place, const flow::Dims& dims) {
  std::vector<Place> axes(dims.size(), domain.zero());
  if (dims.empty()) return {axes};
  // What is left at the end goes to the outermost axis that can be more than 0.
  int outermost = 0;
  while (outermost + 1 < count_of(dims) && dims[outermost] == 1) ++outermost;
  for (int axis = count_of(dims) - 1; axis > outermost; --axis) {
    axes[axis] = take_remainder(domain, place, dims[axis]);
    if (domain.range(axes[axis]).highest >= dims[axis])
      return {.finer = split_at_base(domain, axes[axis], dims[axis])};
  }
  axes[outermost] = std::move(place);
  return {axes};
}

Place combine(const Domain& domain, const std::vector<Place>& axes,
              const std::vector<std::int64_t>& strides) {
  Place sum = domain.zero();
  for (std::size_t axis = 0; axis < axes.size(); ++axis) add_scaled(sum, axes[axis], strides[axis]);
  return sum;
}

std::vector<Domain> cut_at(const Domain& domain, const Place& index, const flow::Dims& boundaries) {
  if (!index.indirect.empty()) return {};
  const auto magnitude = [](std::int64_t stride) { return std::abs(stride); };
  const auto loop =
      static_cast<int>(std::ranges::max_element(index.strides, {}, magnitude) - index.strides.begin());
  if (domain.loops[loop].reduces) return {};
  const std::int64_t stride = index.strides[loop];
  const std::int64_t extent = domain.loops[loop].extent;
  Place first_step = index;
  first_step.strides[loop] = 0;
  const Domain::Range range = domain.range(first_step);

  // A step that straddles a boundary becomes a part of its own, and is cut along another loop later.
  std::set<std::int64_t> cuts{extent};
  for (const std::int64_t boundary : boundaries) {
    for (const std::int64_t start : {range.lowest, range.highest}) {
      const std::int64_t cut =
          stride > 0 ? -floor_div(start - boundary, stride) : floor_div(start - boundary, -stride) + 1;
      if (cut > 0 && cut < extent) cuts.insert(cut);
    }
  }
  std::vector<Domain> parts;
  parts.reserve(cuts.size());
  std::int64_t first = 0;
  for (const std::int64_t cut : cuts) parts.push_back(domain.part(loop, std::exchange(first, cut), cut));
  if (parts.size() == 1) parts.clear();
  return parts;
}

}  // namespace kiln::fuse
