// The first of the vector_*.h headers, which hold what the instruction sets share. `Isa` supplies the
// intrinsics and is local to its translation unit, which keeps all of this local too. For the same reason
// they call nothing from the standard library.
#pragma once

#include "runtime/cpu/compute/microkernels.h"

#define KILN_INLINE __attribute__((always_inline))
/// Takes several vectors through one line, so that the processor finds independent work side by side.
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `i`.
#define KILN_EACH(i, count) _Pragma("GCC unroll 8") for (int i = 0; (i) < (count); ++(i))

namespace kiln::cpu {

/// Moves vectors of 32-bit lanes between registers and each form.
template <typename Isa>
struct VectorLanes {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Words = typename Isa::Words;
  static constexpr std::size_t lanes = sizeof(Ints) / 4;

  template <Form form>
  static constexpr std::size_t size = form == Form::u8 || form == Form::i8         ? 1
                                      : form == Form::word || form == Form::scalar ? 4
                                                                                   : 2;

  KILN_INLINE static Byte* at(const Place& place, const Frame& frame) {
    return frame.bases[place.base] + place.offset;
  }
  KILN_INLINE static std::size_t padded(std::size_t length) { return length < lanes ? lanes : length; }

  template <typename Value>
  KILN_INLINE static Value read(const Byte* place) {
    Value value;
    __builtin_memcpy(&value, place, sizeof value);
    return value;
  }
  template <typename Value>
  KILN_INLINE static void write(Byte* place, Value value) {
    __builtin_memcpy(place, &value, sizeof value);
  }

  KILN_INLINE static Ints splat(std::int32_t value) { return Ints{} + value; }
  KILN_INLINE static Floats splat(float value) { return value - Floats{}; }
  KILN_INLINE static Ints lane_numbers() {
    static constexpr std::int32_t numbers[most_lanes] = {0, 1, 2, 3, 4, 5, 6, 7};
    return read<Ints>(reinterpret_cast<const Byte*>(numbers));
  }

  template <Form form>
  KILN_INLINE static Ints load(const Byte* place) {
    if constexpr (form == Form::word) {
      return read<Ints>(place);
    } else if constexpr (form == Form::scalar) {
      return splat(read<std::int32_t>(place));
    } else if constexpr (form == Form::bf16) {
      return Ints(Words(load<Form::u16>(place)) << 16U);
    } else {
      return Isa::template widen<form>(place);
    }
  }

  /// Integers lose their high bits, and floats round to even.
  template <Form form>
  KILN_INLINE static void store(Byte* place, Ints value) {
    if constexpr (form == Form::word) {
      write(place, value);
    } else if constexpr (form == Form::bf16) {
      const auto bits = Words(value);
      const Words rounded = bits + 0x7FFFU + (bits >> 16U & 1U);
      store<Form::u16>(place, Ints((is_nan(Floats(value)) ? bits | 0x400000U : rounded) >> 16U));
    } else {
      Isa::template narrow<form>(place, value);
    }
  }

  KILN_INLINE static Ints is_nan(Floats value) {
    return value != value;  // NOLINT(misc-redundant-expression)
  }
  KILN_INLINE static Floats abs(Floats value) { return Floats(Ints(value) & 0x7FFFFFFF); }
  /// `magnitude` must not be negative.
  KILN_INLINE static Floats with_sign(Floats magnitude, Floats sign) {
    return Floats(Words(magnitude) | (Words(sign) & 0x80000000U));
  }
};

}  // namespace kiln::cpu
