#pragma once

#include <array>

#include "runtime/cpu/job.h"

namespace kiln::cpu {

/// The part of a body that turns a loaded index into a place, run over many indices at once.
class IndexRule {
 public:
  static constexpr std::int64_t most = 2048;
  static constexpr std::int64_t miss = -1;
  using Places = std::array<std::int64_t, most>;

  /// Reads the rule off a body that generator/ops/indices.h started.
  IndexRule(const ir::Region& region, std::int64_t bound, bool clamps);

  const ir::Node& load() const { return load_; }
  /// Returns whether every index was in range, or was clamped.
  bool resolve(const Byte* indices, std::int64_t stride, std::int64_t count, Places& places) const;

 private:
  template <typename Index>
  bool resolve_as(const Byte* indices, std::int64_t stride, std::int64_t count, Places& places) const;

  ir::Node load_;
  std::int64_t bound_;
  std::int64_t wrap_;
  bool clamps_;
};

}  // namespace kiln::cpu
