#include "generator/fuse/arena.h"

#include <iterator>
#include <limits>
#include <numeric>

#include "generator/base/arithmetic.h"
#include "generator/base/fail.h"

namespace kiln::fuse {
namespace {

constexpr std::int64_t block_alignment = 64;

/// The smallest aligned unit that serves every multiple of the size's formula, and how many the size takes.
std::pair<Extent, std::int64_t> in_units(const Extent& bytes) {
  if (bytes.is_fixed()) return {block_alignment, ceil_div(bytes.number(), block_alignment)};
  std::int64_t factor = bytes.constant_term();
  for (const Extent::Term& term : bytes.terms()) factor = std::gcd(factor, term.factor);
  // Rounding a large factor up wastes little, and a small one may stand before a long extent.
  if (factor >= 16 * block_alignment)
    return {exact_quotient(bytes, factor).value() * block_alignment, ceil_div(factor, block_alignment)};
  const std::int64_t units = factor / std::gcd(factor, block_alignment);
  return {ceil_div(exact_quotient(bytes, units).value(), block_alignment) * block_alignment, units};
}

}  // namespace

void Arena::Pool::add_gap(std::int64_t start, std::int64_t units) {
  if (units == 0) return;
  gaps_.emplace(start, units);
  gaps_by_size_.emplace(units, start);
}

std::int64_t Arena::Pool::remove_gap(std::int64_t start) {
  const std::int64_t units = gaps_.at(start);
  gaps_.erase(start);
  gaps_by_size_.erase({units, start});
  return units;
}

std::optional<std::int64_t> Arena::Pool::take_gap(std::int64_t units) {
  const auto best = gaps_by_size_.lower_bound({units, 0});
  if (best == gaps_by_size_.end()) return std::nullopt;
  const std::int64_t start = best->second;
  add_gap(start + units, remove_gap(start) - units);
  return start;
}

std::int64_t Arena::Pool::grow(std::int64_t units) {
  // A plan holds its workspace twice.
  if (units > std::numeric_limits<std::int64_t>::max() / 4 / block_alignment - size_)
    refuse("the byte size of the workspace overflows 63 bits");
  if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_)
    size_ -= remove_gap(gaps_.rbegin()->first);
  return std::exchange(size_, size_ + units);
}

void Arena::Pool::release(std::int64_t start, std::int64_t units) {
  if (units == 0) return;
  if (gaps_.contains(start + units)) units += remove_gap(start + units);
  if (const auto next = gaps_.lower_bound(start); next != gaps_.begin()) {
    if (const auto [earlier, length] = *std::prev(next); earlier + length == start) {
      units += remove_gap(earlier);
      start = earlier;
    }
  }
  add_gap(start, units);
}

Arena::Arena() : pools_{Pool(block_alignment)}, pools_by_unit_{{block_alignment, 0}} {}

/// A gap in any pool that is surely large enough, as a layer before a shrinking one leaves.
std::optional<Arena::Block> Arena::borrow(const Extent& bytes) {
  for (std::size_t number = 1; number < pools_.size(); ++number) {
    Pool& pool = pools_[number];
    const std::int64_t units = ceil_div(bytes.typical(), std::max<std::int64_t>(pool.unit.typical(), 1));
    if (units > pool.size() || !surely_at_most(bytes, pool.unit * units)) continue;
    if (const std::optional<std::int64_t> start = pool.take_gap(units)) return Block{number, *start, units};
  }
  return std::nullopt;
}

Arena::Block Arena::allocate(const Extent& bytes) {
  const auto [unit, units] = in_units(bytes);
  const auto [entry, is_new] = pools_by_unit_.try_emplace(unit, pools_.size());
  if (is_new) pools_.emplace_back(unit);
  Pool& own = pools_[entry->second];
  if (const std::optional<std::int64_t> start = own.take_gap(units)) return {entry->second, *start, units};
  if (const std::optional<Block> block = bytes.is_fixed() ? std::nullopt : borrow(bytes)) return *block;
  return {entry->second, own.grow(units), units};
}

void Arena::release(const Block& block) {
  pools_[block.pool].release(block.start, block.units);
}

Extents Arena::borders() const {
  Extents borders{0};
  for (const Pool& pool : pools_) borders.push_back(borders.back() + pool.unit * pool.size());
  return borders;
}

}  // namespace kiln::fuse
