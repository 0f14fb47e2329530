// The schedules that a tuner tries.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "generator/generate.h"

namespace kiln {

/// A hint for each part of an op, in order. Parts past the end are left to the rules.
using Hints = std::vector<Schedule>;

/// Offers each kernel of an op once, however many hints lead to it. Parts that are equal regions, as in
/// equal layers, change together.
class Candidates {
 public:
  /// The default kernel counts as offered. `sizes` are those at which the kernels will be timed.
  Candidates(Descriptor descriptor, Target target, const Sizes& sizes = {});

  /// Counts the hints' kernel as offered, and returns whether it was new.
  bool take(const Hints& hints);
  /// Takes up to `most` new ones that differ from `centre` in one choice, the likeliest gains first.
  std::vector<Hints> take_around(const Hints& centre, std::size_t most);
  /// From now on, take_around changes neither this part nor those equal to it.
  void settle(std::size_t part);
  /// Hints for the same kernel that leave as little as they can to rules, which may change.
  Hints spelled_out(const Hints& hints) const;

 private:
  /// Nothing if the target cannot run it.
  std::optional<std::size_t> code_hash(const Hints& hints) const;
  /// What the rules make of the hints, for each part, at those sizes.
  Hints schedules_of(const Hints& hints) const;
  std::vector<Schedule> steps_from(const Schedule& hint, const Schedule& schedule) const;

  Descriptor descriptor_;
  Target target_;
  std::vector<std::int64_t> sizes_;
  bool may_stream_;
  /// For each part, the first that is equal to it.
  std::vector<std::size_t> first_equal_;
  std::set<std::size_t> settled_;
  std::set<std::string> asked_;
  std::set<std::size_t> offered_;
};

}  // namespace kiln
