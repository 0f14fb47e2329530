#pragma once

#include "generator/schedule/algorithm_rules.h"

namespace kiln {

/// Each query keeps a running peak and sum, so the scores are never stored.
///
/// With `rows`, a group works in tiles of that many queries by `columns` keys. Without, it takes one query:
/// `lanes` work-items share a key, each holds `items` of a value's columns, and they load `depth` keys at
/// once.
std::vector<AlgorithmVariant> schedule_attention(const ir::AlgorithmRegion& region, const Target& target);

/// How attention's tiles lie in local memory.
struct AttentionTiles {
  AttentionTiles(const ir::AlgorithmRegion& region, const Schedule& schedule);

  std::int64_t key_workers;
  /// The two head sizes, padded to whole vectors or fragments.
  std::int64_t depth;
  std::int64_t columns;
  std::int64_t bytes;
};

/// Whether the heads of q, k or v, with any past, are made of aligned vectors of these lanes.
bool lies_in_words(const ir::AlgorithmRegion& region, int operand, std::int64_t lanes);

}  // namespace kiln
