#include "runtime/core/taint.h"

#include <algorithm>

#include "generator/layout/overlap.h"
#include "runtime/core/index_checks.h"
#include "runtime/core/tensor_view.h"

namespace kiln::detail {
namespace {

/// For a StridedView.
bool is_same_view(const auto& known, const TensorView& view) {
  return known.type && known.begin == view.begin && size_of(known.type->dtype) == size_of(view.type.dtype) &&
         known.type->dims == view.type.dims && known.type->strides == view.type.strides;
}

bool may_overlap(std::uintptr_t begin, const TensorType& type, const TensorView& view) {
  return views_overlap(type, view.type, static_cast<std::int64_t>(view.begin - begin)) != Overlap::no;
}

}  // namespace

bool TaintMap::overlaps(const Region& region, const TensorView& view) {
  if (view.end <= region.begin || region.end <= view.begin) return false;
  if (region.view.type) return may_overlap(region.view.begin, *region.view.type, view);
  if (!view.type_with_gaps) return true;
  if (std::ranges::any_of(region.holes, [&](const StridedView& hole) { return is_same_view(hole, view); }))
    return false;
  dense_region_.dtype = DType::u8;
  dense_region_.dims = {static_cast<std::int64_t>(region.end - region.begin)};
  return may_overlap(region.begin, dense_region_, view);
}

Event TaintMap::checks_of(const TensorView& view) {
  if (is_empty() || view.begin == view.end) return {};
  const std::lock_guard lock(mutex_);
  drop_clean_regions();
  Event checks;
  for (const Region& region : regions_) {
    if (overlaps(region, view)) checks = join_checks(checks, region.checks);
  }
  return checks;
}

void TaintMap::overwrite(const TensorView& view, const Event& checks) {
  if ((is_empty() && checks.is_empty()) || view.begin == view.end) return;
  const std::lock_guard lock(mutex_);
  // A loop overwrites the same result again and again.
  if (regions_.size() == 1 && !checks.is_empty() && !view.type_with_gaps && view.begin <= regions_[0].begin &&
      regions_[0].end <= view.end) {
    regions_[0] = {view.begin, view.end, checks};
    return;
  }
  if (view.type_with_gaps) {
    for (Region& region : regions_) cut_out_strided(region, view);
  } else {
    cut_out_range(view);
  }
  drop_clean_regions();
  if (checks.is_empty()) return;
  // A buffer that is filled row by row from one source keeps a single region.
  Region* last = regions_.empty() ? nullptr : &regions_.back();
  if (last != nullptr && !view.type_with_gaps && !last->view.type && last->end == view.begin &&
      Access::completion(last->checks) == Access::completion(checks)) {
    last->end = view.end;
  } else {
    regions_.push_back({view.begin, view.end, checks, {view.begin, view.type_with_gaps}});
  }
  is_empty_ = false;
}

void TaintMap::cut_out_range(const TensorView& view) {
  for (std::size_t i = 0, count = regions_.size(); i < count; ++i) {
    Region& region = regions_[i];
    if (view.end <= region.begin || region.end <= view.begin) continue;
    region.holes.clear();
    if (view.begin <= region.begin) {
      region.begin = view.end;
    } else if (const std::uintptr_t end = std::exchange(region.end, view.begin); end > view.end) {
      regions_.push_back({view.end, end, region.checks, region.view});
    }
  }
}

void TaintMap::cut_out_strided(Region& region, const TensorView& view) {
  if (is_same_view(region.view, view)) region.checks = {};
  // Any other part that a view overwrites stays suspect, except where a caller mends a failed result.
  constexpr std::size_t most_holes = 1024;
  if (region.view.type || view.begin < region.begin || view.end > region.end ||
      region.holes.size() == most_holes || !has_bad_index(region.checks) ||
      overlaps_itself(view.type) != Overlap::no)
    return;
  const auto bytes_of = [](const TensorType& type) { return type.element_count() * size_of(type.dtype); };
  std::size_t mended = bytes_of(view.type);
  for (const StridedView& hole : region.holes) {
    if (may_overlap(hole.begin, *hole.type, view)) return;
    mended += bytes_of(*hole.type);
  }
  region.holes.push_back({view.begin, view.type_with_gaps});
  if (mended == region.end - region.begin) region.checks = {};
}

void TaintMap::drop_clean_regions() {
  std::erase_if(regions_, [](const Region& region) {
    return region.begin >= region.end || !may_have_bad_index(region.checks);
  });
  is_empty_.store(regions_.empty(), std::memory_order_relaxed);
}

Event spread_taint(List<Tensor> inputs, List<Tensor> outputs, const Event& launch) {
  Event checks = may_have_bad_index(launch) ? launch : Event();
  for (const Tensor& input : inputs) {
    const TensorView& view = view_of(input);
    if (!view.taint.is_empty()) checks = join_checks(view.taint.checks_of(view), checks);
  }
  for (const Tensor& output : outputs) view_of(output).taint.overwrite(view_of(output), checks);
  return checks;
}

}  // namespace kiln::detail
