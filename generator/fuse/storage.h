#pragma once

#include <map>
#include <vector>

#include "generator/fuse/row_ends.h"
#include "generator/fuse/twigs.h"

namespace kiln::fuse {

/// Which values are read from memory. Every other is computed again wherever it is needed.
class Storage {
 public:
  Storage(const flow::Flow& flow, const std::vector<bool>& live)
      : flow_(flow),
        row_ends_(find_row_ends(flow, live)),
        twigs_(find_twigs(flow)),
        is_stored_(flow.values.size()),
        output_(flow.values.size(), flow::none) {
    for (std::size_t id = 0; id < flow.values.size(); ++id)
      is_stored_[id] = flow.values[id].kind == flow::Kind::input || flow.values[id].is_pinned;
    for (std::size_t position = 0; position < flow.results.size(); ++position)
      output_[flow.results[position]] = static_cast<int>(position);
  }

  bool is_stored(flow::ValueId id) const { return is_stored_[id]; }
  void store(flow::ValueId id) { is_stored_[id] = true; }
  /// The output that the value is, or `none`. An output is written whether or not it is read back.
  int output(flow::ValueId id) const { return output_[id]; }
  const std::optional<Room>& twig(flow::ValueId id) const { return twigs_[id]; }
  flow::ValueId row_end(flow::ValueId reduction) const { return row_ends_[reduction]; }

  /// Notes that a concat has been cut into parts once more, and stores it once many consumers have done that.
  void note_parts(flow::ValueId concat, std::size_t parts) {
    parts_[concat] += parts;
    if (parts_[concat] > 4 * flow_.values[concat].operands.size() + 96) store(concat);
  }
  void forget_parts() { parts_.clear(); }

  /// Stores a value that stands in the way of `root`, or another that clears the way at less cost.
  void store_obstacle(flow::ValueId id, flow::ValueId root) {
    const flow::Value& value = flow_.values[id];
    if (value.kind == flow::Kind::reshape && strides(value.operands[0]).empty())
      return store(value.operands[0]);
    const flow::ValueId end = row_ends_[id];
    store(end != flow::none && end < root && !is_stored(end) ? end : id);
  }

  /// Empty if the value lies densely in memory, or would.
  std::vector<std::int64_t> strides(flow::ValueId id) const {
    if (flow_.values[id].kind == flow::Kind::input) return flow_.inputs[flow_.values[id].axis].strides;
    return output_[id] == flow::none ? std::vector<std::int64_t>{} : flow_.outputs[output_[id]].strides;
  }

 private:
  const flow::Flow& flow_;
  std::vector<flow::ValueId> row_ends_;
  std::vector<std::optional<Room>> twigs_;
  std::vector<bool> is_stored_;
  std::vector<int> output_;
  std::map<flow::ValueId, std::size_t> parts_;
};

}  // namespace kiln::fuse
