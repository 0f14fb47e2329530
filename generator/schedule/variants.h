// With named extents, one schedule cannot suit every size. A family then gets variants, of which each launch
// runs the first that fits. The others have no groups, and are left out.
#pragma once

#include <optional>

#include "generator/ir/family.h"
#include "generator/schedule/schedule.h"
#include "generator/schedule/target.h"

namespace kiln {

/// A family that stands for another wherever `misfit` is 0.
struct Variant {
  ir::Family family;
  Extent misfit;
};

/// Gives variants their conditions, each of which is 1 in the launches that need it, and else 0.
class FirstThatFits {
 public:
  Extent add(const Extent& misfit) {
    // No condition is made of the earlier ones, or each would be twice as long as the last.
    Extent is_needed = excess(1 - misfit - fitting_);
    fitting_ += excess(1 - misfit);
    return is_needed;
  }
  /// Where none of them fits.
  Extent rest() const { return excess(1 - fitting_); }

 private:
  Extent fitting_ = 0;
};

/// The family for the sizes at which its dense loop is made of whole words, if only the launch can tell.
std::optional<Variant> in_whole_words(const ir::Family& family);

/// A count that is 0 where the schedule can hold the family's rows. Nothing if it holds no named ones.
std::optional<Extent> misfit_of_held_rows(const ir::Family& family, const Schedule& schedule);

/// `usual`, and if it holds named rows, those that suit shorter and longer ones, from the shortest on.
std::vector<Schedule> by_row_length(const ir::Family& family, const Target& target, const Schedule& usual);

/// A count that is 0 where the family's rows are long. Nothing unless it reduces rows of a named length.
std::optional<Extent> misfit_of_long_rows(const ir::Family& family);

}  // namespace kiln
