// The search for one op's fastest schedule.
//
// 1. It starts from the default, and changes one choice at a time, for each distinct region apart. Up to 8
//    candidates are compiled together.
// 2. Each must pass a Trial. Unless two runs show it to be far slower, it is then timed in turns with the
//    best so far. The search moves to the fastest, until no neighbour is faster or the time is up.
// 3. The last leader is compiled alone, stored and loaded again, so that the very binary that is kept is
//    checked. It runs off alignment too, and a small op on more inputs, with NaNs and bad indices among them.
// 4. It wins if it beats the default in fresh rounds, as verdict.h says. If not, the leader before it and an
//    earlier winner have their turns.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "runtime/caching/tuning_record.h"
#include "runtime/tuning/supervisor.h"
#include "runtime/tuning/trial.h"
#include "runtime/tuning/trial_compiler.h"

namespace kiln::tuning {

/// What a search needs to go on after a candidate has crashed it. A candidate is named by the text of its
/// schedule hints, which is empty for the default. An attempt's step is a list of such names.
struct SearchState {
  std::vector<std::string> waiting;  ///< To try before any other.
  std::vector<std::string> tried;
  std::map<std::string, std::string> rejected;  ///< With the reasons.
  std::vector<std::string> leaders;             ///< Each was faster than the one before.
  std::string incumbent;                        ///< What earlier searches found for the op or its regions.
  bool compiles_alone = false;  ///< A batch has crashed, so those waiting are compiled one by one.

  /// Returns false if the search cannot go on, because no candidate is to blame.
  bool blame(const TrialFailure& failure);
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SearchState, waiting, tried, rejected, leaders, incumbent, compiles_alone)

struct SearchTask {
  Descriptor descriptor;
  Sizes sizes;                          ///< Of its named extents.
  std::set<std::size_t> settled_parts;  ///< Their regions need no search, as another op's has finished.
  SearchState state;
  std::function<void(const SearchState&)> on_state;
  /// A few candidates are tried even if none are left.
  std::function<double()> seconds_left;
  std::optional<Example> example = {};
};

struct SearchResult {
  detail::TuningRecord record;
  StoredBuild kernel;
};

/// Finds the fastest kernel that is right and beats the default beyond noise, or else the default.
/// Throws if the default cannot be built or is wrong.
SearchResult find_best_kernel(TrialCompiler& compiler, const Supervisor& supervisor, SearchTask task);

}  // namespace kiln::tuning
