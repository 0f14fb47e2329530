#include "runtime/core/taint.h"

#include <algorithm>

#include "generator/layout/overlap.h"
#include "runtime/core/index_checks.h"
#include "runtime/core/strided_copy.h"
#include "runtime/core/tensor_view.h"

namespace kiln::detail {
namespace {

bool may_overlap(std::uintptr_t begin, const TensorType& type, const TensorView& view) {
  return views_overlap(type, view.type, static_cast<std::int64_t>(view.begin - begin)) != Overlap::no;
}

/// For a TensorView or a Region. Without a type, the whole range is one run.
template <typename Visit>
void for_each_range(const auto& bounds, std::uintptr_t first, const TensorType* type, const Visit& visit) {
  if (type == nullptr) return visit(bounds.begin, bounds.end);
  for_each_run(*type, [&](std::size_t offset, std::size_t /*dense*/, std::size_t bytes) {
    visit(std::max(first + offset, bounds.begin), std::min(first + offset + bytes, bounds.end));
  });
}

template <typename Visit>
void for_each_range(const TensorView& view, const Visit& visit) {
  for_each_range(view, view.begin, view.type_with_gaps.get(), visit);
}

}  // namespace

bool TaintMap::overlaps(const Region& region, const TensorView& view) {
  if (view.end <= region.begin || region.end <= view.begin) return false;
  if (region.view.type) return may_overlap(region.view.begin, *region.view.type, view);
  if (!view.type_with_gaps) return true;
  dense_region_.dtype = DType::u8;
  dense_region_.dims = {static_cast<std::int64_t>(region.end - region.begin)};
  return may_overlap(region.begin, dense_region_, view);
}

Event TaintMap::checks_of(const TensorView& view) {
  if (is_empty() || view.begin == view.end) return {};
  const std::lock_guard lock(mutex_);
  drop_clean_regions();
  Event checks;
  if (remnant_) {
    for_each_range(view, [&](std::uintptr_t begin, std::uintptr_t end) {
      if (checks.is_empty() && remnant_->bytes.has_any(begin, end)) checks = remnant_->checks;
    });
  }
  for (const Region& region : regions_) {
    if (overlaps(region, view)) checks = join_checks(checks, region.checks);
  }
  return checks;
}

void TaintMap::overwrite(const TensorView& view, const Event& checks) {
  if ((is_empty() && checks.is_empty()) || view.begin == view.end) return;
  const std::lock_guard lock(mutex_);
  // A loop overwrites the same result again and again.
  if (regions_.size() == 1 && !remnant_ && !checks.is_empty() && !view.type_with_gaps &&
      view.begin <= regions_[0].begin && regions_[0].end <= view.end) {
    regions_[0] = {view.begin, view.end, checks};
    return;
  }
  // Only a failed result is worth following byte by byte. Until then, what a range cannot say stays suspect.
  for (Region& region : regions_) {
    if (region.view.type && view.has_the_elements_of(region.view.begin, *region.view.type))
      region.checks = {};
    if ((view.type_with_gaps || region.view.type) && has_bad_index(region.checks) && overlaps(region, view))
      move_to_remnant(region);
  }
  if (remnant_) cut_out_of_remnant(view);
  if (!view.type_with_gaps) cut_out_range(view);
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

void TaintMap::move_to_remnant(Region& region) {
  if (!remnant_) remnant_ = std::make_unique<Remnant>();
  for_each_range(region, region.view.begin, region.view.type.get(),
                 [&](std::uintptr_t begin, std::uintptr_t end) { remnant_->bytes.insert(begin, end); });
  remnant_->checks = std::exchange(region.checks, {});
}

void TaintMap::cut_out_of_remnant(const TensorView& view) {
  for_each_range(view, [&](std::uintptr_t begin, std::uintptr_t end) { remnant_->bytes.erase(begin, end); });
  if (remnant_->bytes.empty()) remnant_.reset();
}

void TaintMap::cut_out_range(const TensorView& view) {
  for (std::size_t i = 0, count = regions_.size(); i < count; ++i) {
    Region& region = regions_[i];
    if (view.end <= region.begin || region.end <= view.begin) continue;
    if (view.begin <= region.begin) {
      region.begin = view.end;
    } else if (const std::uintptr_t end = std::exchange(region.end, view.begin); end > view.end) {
      regions_.push_back({view.end, end, region.checks, region.view});
    }
  }
}

void TaintMap::drop_clean_regions() {
  std::erase_if(regions_, [](const Region& region) {
    return region.begin >= region.end || !may_have_bad_index(region.checks);
  });
  is_empty_.store(regions_.empty() && !remnant_, std::memory_order_relaxed);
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
