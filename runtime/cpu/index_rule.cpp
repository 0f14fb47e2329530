#include "runtime/cpu/index_rule.h"

#include <limits>

#include "generator/base/dtype.h"
#include "runtime/cpu/elements.h"

namespace kiln::cpu {

template <typename Index, typename Place>
bool IndexRule::resolve_as(const IndexRule& rule, const Byte* indices, std::int64_t stride,
                           std::int64_t count, Place* places) {
  const std::int64_t bound = rule.bound_;
  // Nearly always the indices are dense and need no wrapping, and this loop has no branch to keep it scalar.
  if (stride == sizeof(Index)) {
    using Word = std::conditional_t<sizeof(Index) == 8, std::uint64_t, std::uint32_t>;
    constexpr Word highest = std::numeric_limits<Word>::max() / 2;
    const auto last = static_cast<Word>(std::min<std::int64_t>(bound - 1, highest));
    Word outside = bound > 0 ? 0 : highest + 1;
    for (std::int64_t i = 0; i < count; ++i) {
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): it is a number.
      const auto place = static_cast<Word>(cpu::load<Index>(indices + i * sizeof(Index)));
      outside |= place | (last - place);
      places[i] = static_cast<Place>(place);
    }
    if (outside <= highest) return true;
  }
  const std::int64_t wrap = rule.wrap_;
  bool all_hit = true;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto given = cpu::load<Index>(indices + i * stride);
    auto place = static_cast<std::int64_t>(given);  // NOLINT(bugprone-signed-char-misuse): it is a number.
    if constexpr (std::is_signed_v<Index>) place += (place >> 63) & wrap;
    if (static_cast<std::uint64_t>(place) >= static_cast<std::uint64_t>(bound)) [[unlikely]] {
      place = !rule.clamps_ ? miss : std::is_signed_v<Index> && place < 0 ? 0 : bound - 1;
      all_hit = rule.clamps_;
    }
    places[i] = static_cast<Place>(place);
  }
  return all_hit;
}

template <typename Place>
IndexRule::Resolver<Place> IndexRule::resolver_for(DType type) {
  return with_word(size_of(type), [type](auto word) -> Resolver<Place> {
    using Word = decltype(word);
    if (is_signed_integer(type)) return resolve_as<std::make_signed_t<Word>, Place>;
    return resolve_as<Word, Place>;
  });
}

IndexRule::IndexRule(const ir::Region& region, const IndexPattern& pattern)
    : load_(region.body[pattern.load]),
      bound_(pattern.bound),
      wrap_(pattern.wraps ? pattern.bound : 0),
      clamps_(pattern.clamps),
      resolvers_(resolver_for<Byte>(load_.type), resolver_for<std::uint16_t>(load_.type),
                 resolver_for<std::int64_t>(load_.type)) {
  for (std::size_t loop = 0; loop < region.loops.size(); ++loop) {
    if (load_.access.strides[loop] != 0)
      visits_.emplace_back(load_.access.strides[loop].number(), region.loops[loop].extent.number());
  }
  std::ranges::sort(visits_);
  for (int outer = count_of(visits_) - 1; outer > 0; --outer) {
    auto& [stride, extent] = visits_[outer - 1];
    if (visits_[outer].first != stride * extent) continue;
    extent *= visits_[outer].second;
    visits_.erase(visits_.begin() + outer);
  }
}

bool IndexRule::is_same_as(const IndexRule& other) const {
  const auto identity = [](const IndexRule& rule) {
    return std::tie(rule.load_.access.buffer, rule.load_.access.offset, rule.load_.type, rule.bound_,
                    rule.wrap_, rule.clamps_, rule.visits_);
  };
  return identity(*this) == identity(other);
}

void IndexRule::report(const Byte* indices, std::int64_t stride, std::int64_t count, Call& call) const {
  if (call.has_fault.exchange(true)) return;
  Places places;
  resolve(indices, stride, count, places.data());
  const std::int64_t first = std::find(places.begin(), places.begin() + count, miss) - places.begin();
  const DType type = load_.type;
  std::uint64_t bits = 0;
  std::memcpy(&bits, indices + first * stride, size_of(type));
  if (is_signed_integer(type)) bits = std::get<std::int64_t>(from_bits(type, bits));
  call.fault = {0, is_signed_integer(type) ? 1U : 0U, bits, static_cast<std::uint64_t>(bound_)};
}

}  // namespace kiln::cpu
