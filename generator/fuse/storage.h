#pragma once

#include <map>
#include <vector>

#include "generator/fuse/survey.h"

namespace kiln::fuse {

/// Which values are read from memory. Every other is computed again wherever it is needed.
class Storage {
 public:
  explicit Storage(const Survey& survey);

  enum class Reason {
    none,
    needed,
    spilled,  ///< It did not fit into a region, as the other values were then stored.
    shared,   ///< Later stages read it, and the first region that needs it may store it on the side.
  };

  Reason reason(flow::ValueId id) const { return reasons_[id]; }
  bool is_stored(flow::ValueId id) const { return reasons_[id] != Reason::none; }
  void store(flow::ValueId id, Reason reason = Reason::needed) { reasons_[id] = reason; }
  /// What else was stored may have been so only because those values were not.
  void keep_only_shared();
  /// Stores a value that stands in the way of `root`, or another that clears the way at less cost.
  void store_obstacle(flow::ValueId id, flow::ValueId root);

  /// Notes that a concat has been cut into parts once more, and stores it once many consumers have done that.
  void note_parts(flow::ValueId concat, std::size_t parts);
  void forget_parts() { parts_.clear(); }

 private:
  const Survey& survey_;
  std::vector<Reason> reasons_;
  std::map<flow::ValueId, std::size_t> parts_;
};

}  // namespace kiln::fuse
