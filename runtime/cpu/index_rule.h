#pragma once

#include <array>
#include <tuple>

#include "runtime/cpu/job.h"

namespace kiln::cpu {

/// The part of a body that turns a loaded index into a place, run over many indices at once.
class IndexRule {
 public:
  static constexpr std::int64_t most = 2048;
  static constexpr std::int64_t miss = -1;
  using Places = std::array<std::int64_t, most>;

  IndexRule(const ir::Region& region, const IndexPattern& pattern);

  const ir::Node& load() const { return load_; }
  std::int64_t bound() const { return bound_; }
  /// Whether both read the very same indices, and treat them alike.
  bool is_same_as(const IndexRule& other) const;

  /// Returns whether every index was in range, or was clamped. A place is 8, 16 or 64 bits wide; `miss` cut
  /// to that width must not be in range.
  template <typename Place>
  bool resolve(const Byte* indices, std::int64_t stride, std::int64_t count, Place* places) const {
    return std::get<Resolver<Place>>(resolvers_)(*this, indices, stride, count, places);
  }
  /// Makes the first miss among indices that have one the call's fault, unless it has one.
  [[gnu::cold]] void report(const Byte* indices, std::int64_t stride, std::int64_t count, Call& call) const;

 private:
  template <typename Place>
  using Resolver = bool (*)(const IndexRule&, const Byte*, std::int64_t, std::int64_t, Place*);

  template <typename Index, typename Place>
  static bool resolve_as(const IndexRule& rule, const Byte* indices, std::int64_t stride, std::int64_t count,
                         Place* places);
  template <typename Place>
  static Resolver<Place> resolver_for(DType type);

  ir::Node load_;
  std::int64_t bound_;
  std::int64_t wrap_;
  bool clamps_;
  /// The stride and the extent of each run of loops that moves the load, from the densest on.
  std::vector<std::pair<std::int64_t, std::int64_t>> visits_;
  std::tuple<Resolver<Byte>, Resolver<std::uint16_t>, Resolver<std::int64_t>> resolvers_;
};

}  // namespace kiln::cpu
