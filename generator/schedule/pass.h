#pragma once

#include <map>
#include <optional>
#include <vector>

#include "generator/ir/family.h"
#include "generator/schedule/schedule.h"
#include "generator/schedule/target.h"

namespace kiln {

class KnownProducts;

/// The work of one launch: a family with its riders, checks, or both.
struct Pass {
  std::optional<ir::Family> family;
  std::vector<ir::Family> checks;
  Schedule schedule;
  /// What has been taken out of each buffer's offsets and is added at launch instead, so that
  /// equal runs of pieces share a kernel.
  std::map<int, Extent> base_offsets;
  int part = -1;  ///< Which of the program's families it comes from, counted before they are cut.
  /// With named extents: 1 in the launches that need it, and else 0.
  Extent is_needed = 1;
  /// Whether it needs 64-bit indices, if `is_needed` settles that.
  std::optional<bool> is_wide = {};
  bool runs_backwards = false;  ///< Its groups start at the end.
  /// Regions of the family's stage that are too small for a launch of their own. They take extra groups.
  std::vector<ir::Family> riders = {};

  const ir::Family& leader() const { return family ? *family : checks.front(); }
};

struct Passes {
  std::vector<ir::Buffer> buffers;
  std::vector<Pass> passes;
  Extent workspace_bytes = 0;
};

/// The parallel steps of its leader. With none, it is not launched.
Extent work_of(const Pass& pass);

/// Normalizes a family and gives it a schedule. `known` spares a product the search that an equal one has
/// had.
Pass scheduled_pass(ir::Family family, const Target& target, const Schedule& hint,
                    KnownProducts* known = nullptr);

}  // namespace kiln
