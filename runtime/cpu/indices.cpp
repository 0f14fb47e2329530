#include "runtime/cpu/indices.h"

#include "generator/descriptor/dtype.h"
#include "generator/ir/analysis.h"
#include "runtime/cpu/elements.h"
#include "runtime/cpu/grid.h"

namespace kiln::cpu {
namespace {

class CheckJob final : public Job {
 public:
  explicit CheckJob(const ir::Region& region)
      : bound_(region.body[region.body.back().operands[2]].bits),
        rule_(region, static_cast<std::int64_t>(bound_), false),
        grid_({region, nullptr, nullptr, &rule_.load()}, 1, IndexRule::most) {
    tasks = grid_.size();
  }

  void run(std::int64_t task, Call& call) const override {
    const Tile tile = grid_[task];
    const Byte* indices = call.buffer(rule_.load().access.buffer) + tile.at.index;
    IndexRule::Places places;
    if (rule_.resolve(indices, grid_.inner.stride.index, tile.length, places) ||
        call.has_fault.exchange(true))
      return;
    const std::int64_t first =
        std::find(places.begin(), places.begin() + tile.length, IndexRule::miss) - places.begin();
    const DType type = rule_.load().type;
    std::uint64_t bits = 0;
    std::memcpy(&bits, indices + first * grid_.inner.stride.index, size_of(type));
    if (is_signed_integer(type)) bits = std::get<std::int64_t>(from_bits(type, bits));
    call.fault = {0, is_signed_integer(type) ? 1U : 0U, bits, bound_};
  }

 private:
  std::uint64_t bound_;
  IndexRule rule_;
  Grid grid_;
};

}  // namespace

IndexRule::IndexRule(const ir::Region& region, std::int64_t bound, bool clamps)
    : load_(region.body[ir::memory_nodes(region).front()]),
      bound_(bound),
      wrap_(ir::find_node(region, ir::Op::add) ? bound : 0),
      clamps_(clamps) {}

template <typename Index>
bool IndexRule::resolve_as(const Byte* indices, std::int64_t stride, std::int64_t count,
                           Places& places) const {
  const auto bound = static_cast<std::uint64_t>(bound_);
  const std::int64_t wrap = wrap_;
  // Nearly always the indices are dense and need no wrapping, and this loop has no branch to keep it scalar.
  if (stride == sizeof(Index)) {
    std::uint64_t outside = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): it is a number.
      const auto place = static_cast<std::uint64_t>(cpu::load<Index>(indices + i * sizeof(Index)));
      outside |= place | (bound - 1 - place);
      places[i] = static_cast<std::int64_t>(place);
    }
    if (outside >> 63U == 0) return true;
  }
  bool all_hit = true;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto given = cpu::load<Index>(indices + i * stride);
    auto place = static_cast<std::int64_t>(given);  // NOLINT(bugprone-signed-char-misuse): it is a number.
    if constexpr (std::is_signed_v<Index>) place += (place >> 63) & wrap;
    if (static_cast<std::uint64_t>(place) >= bound) [[unlikely]] {
      place = !clamps_ ? miss : std::is_signed_v<Index> && place < 0 ? 0 : bound_ - 1;
      all_hit = clamps_;
    }
    places[i] = place;
  }
  return all_hit;
}

bool IndexRule::resolve(const Byte* indices, std::int64_t stride, std::int64_t count, Places& places) const {
  return with_word(size_of(load_.type), [&](auto word) {
    using Word = decltype(word);
    return is_signed_integer(load_.type)
               ? resolve_as<std::make_signed_t<Word>>(indices, stride, count, places)
               : resolve_as<Word>(indices, stride, count, places);
  });
}

std::unique_ptr<Job> check_job(const ir::Region& region) {
  return std::make_unique<CheckJob>(region);
}

}  // namespace kiln::cpu
