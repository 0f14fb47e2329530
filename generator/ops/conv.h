// What convolutions share with their transposes.
#pragma once

#include "generator/ops/windows.h"

namespace kiln {

/// Channels that are dealt out to groups, in runs of one length.
struct GroupedChannels {
  std::int64_t groups;
  Extent each;

  /// Where a view reads, if it counts groups along one of its axes and their channels along another.
  flow::Source source(int group_axis, int channel_axis) const;
};

/// The channels along an axis of an input. Refuses a count that the groups do not divide.
GroupedChannels grouped_channels(const OpContext& op, int position, int axis, std::int64_t groups);
/// The spatial extents of the second input. Refuses a rank other than the first's, and an empty window.
Extents weights_window(OpContext& op);
/// Refuses a third input that does not suit the output.
void check_bias(OpContext& op);
/// Adds the third input, if there is one, to sums that start with a batch, groups and their channels.
flow::ValueId add_bias(OpContext& op, flow::ValueId sums, const GroupedChannels& channels);

std::vector<Attribute> conv_attributes();

}  // namespace kiln
