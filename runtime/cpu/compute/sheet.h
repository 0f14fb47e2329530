// Operands for microkernels that are plain loops. Not for the instruction sets' own translation units.
#pragma once

#include "runtime/cpu/compute/microkernels.h"
#include "runtime/cpu/elements.h"

namespace kiln::cpu {

/// A place in one tile.
struct Sheet {
  Byte* at(std::ptrdiff_t r, std::ptrdiff_t i) const { return start + r * stride + i * step; }
  template <typename Value>
  Value get(std::ptrdiff_t r, std::ptrdiff_t i) const {
    return load<Value>(at(r, i));
  }

  Byte* start;
  std::ptrdiff_t stride;
  std::ptrdiff_t step;
};

inline Sheet sheet_of(const Place& place, const Frame& frame) {
  return {frame.bases[place.base] + place.offset, place.stride, place.step};
}

/// What an access's indices add to its address, as i64. The operand is left out if there are no indices.
inline Sheet distances_of(const Place& place, const Frame& frame) {
  alignas(8) static Byte zero[8] = {};
  return place.type == DType::i64 ? sheet_of(place, frame) : Sheet{zero, 0, 0};
}

template <typename Visit>
void each_element(const Step& step, const Frame& frame, Visit visit) {
  const auto rows = static_cast<std::ptrdiff_t>(frame.rows[step.shape]);
  const auto length = static_cast<std::ptrdiff_t>(frame.length[step.shape]);
  for (std::ptrdiff_t r = 0; r < rows; ++r) {
#pragma GCC unroll 4
    for (std::ptrdiff_t i = 0; i < length; ++i) visit(r, i);
  }
}

}  // namespace kiln::cpu
