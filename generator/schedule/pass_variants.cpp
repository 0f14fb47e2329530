#include "generator/schedule/pass_variants.h"

#include <algorithm>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/ir/contraction.h"
#include "generator/schedule/contraction.h"
#include "generator/schedule/index_width.h"
#include "generator/schedule/rules.h"
#include "generator/schedule/variants.h"

namespace kiln {
namespace {

class VariantPlanner {
 public:
  VariantPlanner(Passes passes, const Target& target, KnownProducts& products)
      : target_(target), products_(products), result_(std::move(passes)) {}

  Passes run(const std::vector<Schedule>& hints) && {
    for (Pass& pass : std::exchange(result_.passes, {})) {
      if (pass.family && pass.schedule.skeleton != Skeleton::algorithm) {
        const Schedule& hint = hints[pass.part];
        add_variants(std::move(pass), hint);
      } else {
        result_.passes.push_back(std::move(pass));
      }
    }
    result_.workspace_bytes += partial_sum_bytes_;
    return std::move(result_);
  }

 private:
  void add_contraction_variants(Pass pass, const Schedule& hint) {
    // A model of many distinct layers would take too long to compile with every variant of each. It keeps two
    // tilings, and the second has 64-bit indices.
    constexpr std::size_t many_products = 12;
    const Extent outputs = work_of(pass);
    std::vector<SmallProduct> small;
    if (!pass.schedule.is_serial()) small = products_.small_schedules(*pass.family, hint);
    const bool is_frugal = !small.empty() && products_.count() > many_products;
    if (is_frugal) small.erase(small.begin(), small.end() - 1);
    FirstThatFits variants;
    for (const auto& [schedule, most_outputs] : small) {
      if (schedule == pass.schedule) continue;
      Pass variant = pass;
      variant.schedule = schedule;
      variant.is_needed = variants.add(excess(outputs - most_outputs) + needs_wide_indices(pass));
      variant.is_wide = false;
      add_contraction(std::move(variant), most_outputs);
    }
    pass.is_needed = variants.rest();
    if (is_frugal) pass.is_wide = true;
    add_contraction(std::move(pass), ample(outputs));
  }

  void add_contraction(Pass pass, std::int64_t most_outputs) {
    if (pass.schedule.parts == 1) return result_.passes.push_back(std::move(pass));
    // One launch's partial sums are spent before the next has any, so all share the end of the workspace.
    if (!partial_sums_) {
      partial_sums_ = count_of(result_.buffers);
      result_.buffers.push_back({ir::Role::workspace, 0, result_.workspace_bytes});
    }
    ir::SplitSum split = ir::split_sum(pass.family->pieces.front(), pass.schedule.parts, *partial_sums_);
    partial_sum_bytes_ = std::max(partial_sum_bytes_, most_outputs * pass.schedule.parts * sum_bytes);
    Pass total = scheduled_pass({{std::move(split.total)}}, target_, {});
    total.is_wide = pass.is_wide;
    total.part = pass.part;
    total.is_needed = pass.is_needed;
    pass.family = {{std::move(split.parts)}};
    result_.passes.push_back(std::move(pass));
    result_.passes.push_back(std::move(total));
  }

  /// Adds the pass, after any that are faster at some of the sizes that its names may have.
  void add_variants(Pass pass, const Schedule& hint) {
    if (pass.schedule.skeleton == Skeleton::contraction)
      return add_contraction_variants(std::move(pass), hint);
    FirstThatFits variants;
    const auto add = [&](Pass variant, Extent misfit) {
      misfit +=
          misfit_of_held_rows(*variant.family, variant.schedule).value_or(0) + needs_wide_indices(variant);
      variant.is_needed = variants.add(misfit);
      variant.is_wide = false;
      result_.passes.push_back(std::move(variant));
    };

    const auto add_by_row_length = [&](Pass variant, const Extent& misfit) {
      for (const Schedule& schedule : by_row_length(*variant.family, target_, variant.schedule)) {
        variant.schedule = schedule;
        add(variant, misfit);
      }
    };

    const bool has_variants = pass.schedule.skeleton != Skeleton::tile && !pass.schedule.is_serial();
    if (std::optional<Variant> whole = has_variants ? in_whole_words(*pass.family) : std::nullopt) {
      Pass variant = pass;
      variant.schedule = choose_schedule(whole->family, target_, hint);
      variant.family = std::move(whole->family);
      if (variant.schedule.vector > pass.schedule.vector || variant.schedule.span < pass.schedule.span)
        add_by_row_length(std::move(variant), whole->misfit);
    }
    const bool holds = misfit_of_held_rows(*pass.family, pass.schedule).has_value();
    Schedule unheld = hint;
    unheld.stage = 1;
    if (holds) {
      add_by_row_length(pass, 0);
      pass.schedule = choose_schedule(*pass.family, target_, unheld);
    }
    if (const std::optional<Extent> misfit =
            has_variants ? misfit_of_long_rows(*pass.family) : std::nullopt) {
      Pass variant = pass;
      if (hint.lanes == 0) unheld.lanes = target_.usual_group * (holds ? 2 : 1);
      variant.schedule = choose_schedule(*pass.family, target_, unheld);
      // Where short rows are held, all that is left after the long ones needs 64 bits.
      add(std::move(variant), holds ? 0 : *misfit);
      if (holds) pass.is_wide = true;
    }
    pass.is_needed = variants.rest();
    result_.passes.push_back(std::move(pass));
  }

  const Target& target_;
  KnownProducts& products_;
  Passes result_;
  std::optional<int> partial_sums_;  ///< Their buffer.
  std::int64_t partial_sum_bytes_ = 0;
};

}  // namespace

Passes with_variants(Passes passes, const Target& target, const std::vector<Schedule>& hints,
                     KnownProducts& products) {
  return VariantPlanner(std::move(passes), target, products).run(hints);
}

}  // namespace kiln
