#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <kiln/descriptor.h>

#include "generator/base/access.h"
#include "generator/descriptor/binder.h"
#include "generator/fuse/fuse.h"
#include "generator/json/json_text.h"
#include "generator/ops/graph_spec.h"

namespace kiln {

struct detail::DescriptorState {
  /// Fused on first use, so that a hit in the cache does not pay for that.
  const ir::Program& program(fuse::Launches launches = fuse::Launches::cheap) const;
  /// `own`, whose state this is, with anonymous_names. Code and cache entries are made for that.
  const Descriptor& anonymous(const Descriptor& own) const;
  /// Refuses a value that is missing, or that does not suit the op.
  SizeArray size_array(const Sizes& sizes) const;
  void check_sizes(const Sizes& sizes) const;

  std::string type;
  GraphSpec given;
  /// As all spellings share it, but for the names. Values are numbered in the order in which they are made,
  /// and a flow's origins count these nodes.
  GraphSpec canonical;
  std::string json;
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
  flow::Flow flow;
  Binder binder;
  /// For each input, whether the one output may be its very bytes.
  std::vector<bool> replaceable_inputs;
  /// Whether a launch may load an output that an earlier one has stored.
  bool reads_outputs = false;

 private:
  mutable std::array<std::once_flag, 2> is_lowered_;
  mutable std::array<ir::Program, 2> programs_;
  mutable std::once_flag is_renamed_;
  mutable std::optional<Descriptor> anonymous_;
};

/// The inputs' types must have been checked.
Descriptor describe(GraphSpec graph);
/// An op's outputs, and what it requires of its names. Its own inputs need not tell their values.
flow::Flow infer(const OpSpec& op, const std::vector<ValueType>& inputs);

Descriptor read_descriptor(const Json& object);
/// Errors give the line and column.
Descriptor read_descriptor_text(std::string_view text);
/// A manifest's entry may wrap its descriptor, as benchmark cases and the cache's listing do.
Descriptor read_listed_descriptor(const Json& entry);

inline const Descriptor& anonymous(const Descriptor& descriptor) {
  return state_of(descriptor).anonymous(descriptor);
}

}  // namespace kiln
