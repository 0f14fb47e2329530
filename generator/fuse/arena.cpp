#include "generator/fuse/arena.h"

#include <iterator>
#include <limits>

#include "generator/arithmetic.h"
#include "generator/fail.h"

namespace kiln::fuse {
namespace {

constexpr std::int64_t block_alignment = 64;

}  // namespace

void Arena::add_gap(std::int64_t offset, std::int64_t bytes) {
  if (bytes == 0) return;
  gaps_.emplace(offset, bytes);
  gaps_by_size_.emplace(bytes, offset);
}

std::int64_t Arena::remove_gap(std::int64_t offset) {
  const std::int64_t bytes = gaps_.at(offset);
  gaps_.erase(offset);
  gaps_by_size_.erase({bytes, offset});
  return bytes;
}

std::int64_t Arena::allocate(std::int64_t bytes) {
  // A plan holds its workspace twice.
  if (bytes > std::numeric_limits<std::int64_t>::max() / 4 - size_)
    refuse("the byte size of the workspace overflows 63 bits");
  bytes = round_up(bytes, block_alignment);
  if (const auto best = gaps_by_size_.lower_bound({bytes, 0}); best != gaps_by_size_.end()) {
    const std::int64_t offset = best->second;
    add_gap(offset + bytes, remove_gap(offset) - bytes);
    return offset;
  }
  if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_)
    size_ -= remove_gap(gaps_.rbegin()->first);
  return std::exchange(size_, size_ + bytes);
}

void Arena::release(std::int64_t offset, std::int64_t bytes) {
  bytes = round_up(bytes, block_alignment);
  if (gaps_.contains(offset + bytes)) bytes += remove_gap(offset + bytes);
  if (const auto next = gaps_.lower_bound(offset); next != gaps_.begin()) {
    if (const auto [start, length] = *std::prev(next); start + length == offset) {
      bytes += remove_gap(start);
      offset = start;
    }
  }
  add_gap(offset, bytes);
}

}  // namespace kiln::fuse
