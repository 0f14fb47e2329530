#include <algorithm>
#include <limits>
#include <numeric>

#include "generator/base/arithmetic.h"
#include "generator/base/fail.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

using flow::Dims;

/// What is asked of one axis.
struct Range {
  Extent start;
  Extent end;
  std::int64_t step;
};

/// What that takes, and the range as the canonical form has it.
struct Run {
  Extent first;
  Extent count;
  std::int64_t step;
  Range range;
};

Run fixed_run(std::int64_t extent, std::int64_t start, std::int64_t end, std::int64_t step) {
  const auto wrapped = [extent](std::int64_t place) { return place < 0 ? place + extent : place; };
  if (extent == 0) return {0, 0, 1, {0, 0, 1}};
  step = std::clamp(step, -extent, extent);
  const std::int64_t first = std::clamp<std::int64_t>(wrapped(start), 0, step > 0 ? extent : extent - 1);
  const std::int64_t stop = step > 0 ? std::clamp<std::int64_t>(wrapped(end), 0, extent)
                                     : std::clamp<std::int64_t>(wrapped(end), -1, extent - 1);
  const std::int64_t count = step > 0 ? ceil_div(stop - first, step) : ceil_div(first - stop, -step);
  if (count <= 0) return {0, 0, 1, {0, 0, 1}};
  if (count == 1) step = 1;
  const std::int64_t past = first + (count - 1) * step + (step > 0 ? 1 : -1);
  // -1 would count from the end.
  return {first, count, step, {first, past < 0 ? -1 - extent : past, step}};
}

/// Models write "no bound" as the largest number of 32 or 64 bits.
constexpr std::int64_t far = std::numeric_limits<std::int32_t>::max();

/// A start or an end as a distance from the axis's beginning, which may lie outside the axis.
Extent from_beginning(OpContext& op, const Extent& extent, const Extent& place) {
  constexpr std::int64_t endless = std::int64_t{1} << 62;
  const bool is_far_ahead = place.is_fixed() && place.number() >= far;
  if (!is_far_ahead && !(place.is_fixed() && place.number() <= -far))
    return place + extent * any_of(excess(-place));
  const std::int64_t distance = std::abs(std::clamp(place.number(), -endless, endless));
  if (distance < endless)
    op.flow().require_at_most(extent + 1, distance,
                              fmt::format("the extent {} must be below {}", extent, distance));
  return is_far_ahead ? extent : -1;
}

Run named_run(OpContext& op, const Extent& extent, const Range& range) {
  const Extent start = from_beginning(op, extent, range.start);
  const Extent end = from_beginning(op, extent, range.end);
  const std::int64_t step = std::clamp(range.step, -far, far);
  if (step != range.step)
    op.flow().require_at_most(extent, far,
                              fmt::format("a step of {} needs an extent within {}", range.step, far));
  if (step < 0) {
    const Extent top = surely_at_most(extent, start + 1) ? extent : smaller(excess(start) + 1, extent);
    return {top - 1, ceil_div(excess(top - excess(end + 1)), -step), step, range};
  }
  const Extent stop = smaller(end, extent);
  const bool takes_tail = stop == extent && surely_below(start, extent);
  const Extent length = takes_tail ? smaller(extent, extent - start) : excess(stop - excess(start));
  return {excess(start), ceil_div(length, step), step, range};
}

Run run_of(OpContext& op, const Extent& extent, const Range& range) {
  if (range.step == 0) refuse_key("steps", "steps must not be 0");
  if (extent == 0) return fixed_run(0, 0, 0, 1);
  if (!are_fixed({extent, range.start, range.end})) return named_run(op, extent, range);
  return fixed_run(extent.number(), range.start.number(), range.end.number(), range.step);
}

std::vector<Run> read_runs(OpContext& op) {
  using Numbers = std::vector<std::int64_t>;
  const Dims& dims = op.inputs()[0].dims;
  const Dims starts = op.extents("starts");
  const Dims ends = op.extents("ends");
  Numbers leading(starts.size());
  std::iota(leading.begin(), leading.end(), 0);
  const Numbers axes = op.integers("axes", leading);
  const Numbers steps = op.integers("steps", Numbers(starts.size(), 1));
  for (const auto& [key, size] :
       {std::pair("ends", ends.size()), std::pair("axes", axes.size()), std::pair("steps", steps.size())}) {
    if (size != starts.size())
      refuse_key(key, "{} has {} entries, but starts has {}", key, size, starts.size());
  }
  std::vector<Run> runs;
  for (const Extent& extent : dims) runs.push_back({0, extent, 1, {0, extent, 1}});
  std::vector<bool> is_given(dims.size());
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const int axis = op.resolve_axis("axes", axes[i], dims.size());
    if (is_given[axis]) refuse_key("axes", "axes names axis {} twice", axes[i]);
    is_given[axis] = true;
    runs[axis] = run_of(op, dims[axis], {starts[i], ends[i], steps[i]});
  }
  return runs;
}

void lower_slice(OpContext& op) {
  Dims starts;
  Dims ends;
  Dims steps;
  Dims dims;
  std::vector<flow::Source> sources;
  for (const Run& run : read_runs(op)) {
    starts.push_back(run.range.start);
    ends.push_back(run.range.end);
    steps.emplace_back(run.range.step);
    sources.push_back({count_of(dims), run.first, run.step});
    dims.push_back(run.count);
  }
  op.record("starts", starts);
  op.record("ends", ends);
  op.record("steps", steps);
  op.set_moved_output(dims);
  op.add_result(op.flow().view(op.input(0), dims, sources));
}

/// A bound keeps its distance from the far end of an axis, or else lies at a fraction of it.
Extents slice_meanings(const ListEntry& entry) {
  Extents meanings;
  if (entry.number == 0 || entry.number == std::numeric_limits<std::int64_t>::min()) return meanings;
  const std::int64_t sign = entry.number < 0 ? -1 : 1;
  const std::int64_t distance = sign * entry.number;
  for (std::size_t axis = 0; axis < entry.dims.size(); ++axis) {
    const std::int64_t value = entry.values[axis];
    if (entry.dims[axis].is_fixed() || distance > value) continue;
    meanings.push_back(sign * (entry.dims[axis] + (distance - value)));
    meanings.push_back(sign * floor_div(entry.dims[axis], value / distance));
    meanings.push_back(sign * ceil_div(entry.dims[axis], ceil_div(value, distance)));
  }
  return meanings;
}

}  // namespace

OpList slice_ops() {
  return {{"slice",
           "`start:end:step` along some axes. A negative bound counts from the end, and bounds are clamped.",
           OpFamily::other,
           {{"x"}},
           {attribute::extents("starts", "The first place on each sliced axis.").required(),
            attribute::extents("ends", "The place past the last.").required(),
            attribute::integers("axes", "The sliced axes. By default the first ones."),
            attribute::integers("steps", "By default 1. A negative one runs backwards.")},
           lower_slice,
           {},
           slice_meanings}};
}

Op op::slice(const SliceOptions& options) {
  return OpSpec("slice")
      .with("starts", options.starts)
      .with("ends", options.ends)
      .unless_empty("axes", options.axes)
      .unless_empty("steps", options.steps)
      .finish();
}

}  // namespace kiln
