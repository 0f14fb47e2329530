// Each op has one definition. The readers, the schema, Python's functions and the manual's op reference all
// follow it.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "generator/ops/attribute.h"

namespace kiln {

class OpContext;

enum class OpFamily {
  core,         ///< Takes `dim_order`.
  elementwise,  ///< May run in place.
  source,       ///< Has no inputs, so only a graph may hold it.
  other,
};

struct Inputs {
  std::vector<std::string_view> names;
  /// How many at the end may be left out.
  std::size_t optional = 0;
  /// Whether the one name stands for any number of tensors.
  bool repeats = false;
};

/// A number in one of an op's lists, in a call whose first input has `dims` with the values `values`.
struct ListEntry {
  std::int64_t number;
  std::size_t list_length;
  const Extents& dims;
  std::span<const std::int64_t> values;
};

struct OpDefinition {
  std::string_view name;
  std::string_view doc;
  OpFamily family;
  Inputs inputs;
  /// In the order of the canonical form.
  std::vector<Attribute> attributes;
  /// Validates, infers the outputs and adds the op's values to the flow.
  std::function<void(OpContext&)> lower;
  std::vector<std::string_view> aliases = {};
  /// What a caller may have meant by an entry, in terms of the input's named dims, the likeliest first. A
  /// plan with such a formula serves other lengths too. Any entry may also mean itself, or the extent of an
  /// input or of an earlier node's result.
  Extents (*meanings)(const ListEntry&) = nullptr;
};

using OpList = std::vector<OpDefinition>;

struct OpGroup {
  std::string_view title;
  OpList ops;
};

const std::vector<OpGroup>& op_groups();
const std::vector<const OpDefinition*>& all_ops();

/// Where an op is named. A descriptor may also be a graph, and a node a source.
enum class OpPlace { op, descriptor, node };
/// Refuses a name that no op has there.
const OpDefinition& find_op(std::string_view name, OpPlace place);

// Each file's ops.
OpList activation_ops();
OpList attention_ops();
OpList concat_ops();
OpList conv_ops();
OpList conv_transpose_ops();
OpList conversion_ops();
OpList elementwise_ops();
OpList gather_ops();
OpList matmul_ops();
OpList movement_ops();
OpList normalization_ops();
OpList one_hot_ops();
OpList pad_ops();
OpList pool_ops();
OpList reduction_ops();
OpList resize_ops();
OpList scan_ops();
OpList scatter_ops();
OpList slice_ops();
OpList sort_ops();
OpList source_ops();
OpList split_ops();
OpList trigonometric_ops();

}  // namespace kiln
