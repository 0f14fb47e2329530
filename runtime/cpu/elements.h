// Single elements in untyped memory. Not for the instruction sets' own translation units.
#pragma once

#include <bit>
#include <cstring>

#include "runtime/cpu/kernels.h"

namespace kiln::cpu {

static_assert(std::endian::native == std::endian::little);

template <typename Value>
Value load(const Byte* place) {
  Value value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

template <typename Value>
void store(Byte* place, Value value) {
  std::memcpy(place, &value, sizeof value);
}

/// Calls `action` with an unsigned integer of this many bytes.
template <typename Action>
auto with_word(std::size_t bytes, Action action) {
  if (bytes == 4) return action(std::uint32_t{});
  if (bytes == 1) return action(std::uint8_t{});
  return bytes == 2 ? action(std::uint16_t{}) : action(std::uint64_t{});
}

/// Where the microkernel for elements of this many bytes is in its array.
inline int size_class(std::size_t bytes) {
  return std::countr_zero(bytes);
}

/// An element's bits repeated to 8 bytes.
inline std::uint64_t repeated(std::uint64_t bits, std::size_t bytes) {
  for (; bytes < 8; bytes *= 2) bits |= bits << (8 * bytes);
  return bits;
}

}  // namespace kiln::cpu
