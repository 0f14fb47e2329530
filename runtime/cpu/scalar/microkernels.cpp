#include "runtime/cpu/compute/vector_table.h"

namespace kiln::cpu {
namespace {

/// The compiler's own vectors, which it takes apart for a processor that has none.
struct PortableLanes {
  using Floats [[gnu::vector_size(16)]] = float;
  using Ints [[gnu::vector_size(16)]] = std::int32_t;
  using Words [[gnu::vector_size(16)]] = std::uint32_t;
  using Bytes [[gnu::vector_size(16)]] = Byte;
  static constexpr int group = 1;
  static constexpr bool can_stream = false;
  static constexpr bool has_slow_max = false;

  template <typename Element>
  static Ints widen_from(const Byte* place) {
    Element elements[4];
    __builtin_memcpy(elements, place, sizeof elements);
    return Ints{elements[0], elements[1], elements[2], elements[3]};
  }

  template <typename Element>
  static void narrow_to(Byte* place, Ints value) {
    Element elements[4];
    KILN_EACH(i, 4) elements[i] = static_cast<Element>(value[i]);
    __builtin_memcpy(place, elements, sizeof elements);
  }

  static Ints from_half(Words bits) {
    const Words magnitude = bits & 0x7FFFU;
    const Words subnormal = Words(__builtin_convertvector(Ints(magnitude), Floats) * 0x1p-24F);
    const Words normal = (magnitude << 13U) + (112U << 23U);
    const Words finite = magnitude < 0x400U ? subnormal : normal;
    return Ints((magnitude >= 0x7C00U ? normal | 0x7F800000U : finite) | (bits & 0x8000U) << 16U);
  }

  static Ints to_half(Words bits) {
    const Words magnitude = bits & 0x7FFFFFFFU;
    // Floats next to a half are as far apart as subnormal f16 are, so the addition does the rounding.
    const Words subnormal = Words(Floats(magnitude) + 0.5F) - 0x3F000000U;
    const Words normal = (magnitude - (112U << 23U) + 0xFFFU + (magnitude >> 13U & 1U)) >> 13U;
    const Words finite = magnitude < (113U << 23U) ? subnormal : normal;
    const Words special = 0x7C00U | (Words(magnitude > 0x7F800000U) & 0x200U);
    return Ints((magnitude >= (143U << 23U) ? special : finite) | (bits >> 16U & 0x8000U));
  }

  template <Form form>
  static Ints widen(const Byte* place) {
    if constexpr (form == Form::u8) return widen_from<std::uint8_t>(place);
    if constexpr (form == Form::i8) return widen_from<std::int8_t>(place);
    if constexpr (form == Form::u16) return widen_from<std::uint16_t>(place);
    if constexpr (form == Form::i16) return widen_from<std::int16_t>(place);
    if constexpr (form == Form::f16) return from_half(Words(widen_from<std::uint16_t>(place)));
  }

  template <Form form>
  static void narrow(Byte* place, Ints value) {
    if constexpr (form == Form::u8) narrow_to<std::uint8_t>(place, value);
    if constexpr (form == Form::u16) narrow_to<std::uint16_t>(place, value);
    if constexpr (form == Form::f16) narrow_to<std::uint16_t>(place, to_half(Words(value)));
  }

  static Bytes pick16(const Byte* place, const Byte* picks) {
    Bytes picked{};
    for (int i = 0; i < 16; ++i) picked[i] = picks[i] < 16 ? place[picks[i]] : 0;
    return picked;
  }

  static bool any(Ints mask) { return (mask[0] | mask[1] | mask[2] | mask[3]) != 0; }
  static Ints blend(Ints mask, Ints set, Ints clear) { return (mask & set) | (~mask & clear); }

  template <typename Function>
  static Floats each_lane(Floats x, Function function) {
    return Floats{function(x[0]), function(x[1]), function(x[2]), function(x[3])};
  }

  /// Rounds twice: without the instruction, rounding once is many times slower.
  static Floats fma(Floats a, Floats b, Floats c) { return a * b + c; }
  static Floats sqrt(Floats x) {
    return each_lane(x, [](float lane) { return __builtin_sqrtf(lane); });
  }
  static Floats floor(Floats x) {
    return each_lane(x, [](float lane) { return __builtin_floorf(lane); });
  }
  static Floats ceil(Floats x) {
    return each_lane(x, [](float lane) { return __builtin_ceilf(lane); });
  }
  static Floats round(Floats x) {
    return each_lane(x, [](float lane) { return __builtin_rintf(lane); });
  }

  static Ints is_nan(Floats x) { return (Ints(x) & 0x7FFFFFFF) > 0x7F800000; }
  static Floats min(Floats a, Floats b) { return Floats(Ints(a < b ? a : b) | Ints(b < a ? b : a)); }
  static Floats max(Floats a, Floats b) { return -min(-a, -b); }
  static Ints min(Ints a, Ints b) { return a < b ? a : b; }
  static Ints max(Ints a, Ints b) { return a > b ? a : b; }
  static Words min(Words a, Words b) { return a < b ? a : b; }
  static Words max(Words a, Words b) { return a > b ? a : b; }
  static Floats peak(Floats so_far, Floats value) { return value > so_far ? value : so_far; }

  static Ints truncate(Floats x) {
    const Ints too_high = x >= 0x1p31F;
    const Ints too_low = x < -0x1p31F;
    const auto inside = Floats(Ints(x) & ~(too_high | too_low | is_nan(x)));
    return __builtin_convertvector(inside, Ints) | (too_high & INT32_MAX) | (too_low & INT32_MIN);
  }

  template <int distance>
  static Ints swap_lanes(Ints value) {
    return Ints{value[0 ^ distance], value[1 ^ distance], value[2 ^ distance], value[3 ^ distance]};
  }

  static void transpose(Ints (&square)[4]) {
    const Ints given[4] = {square[0], square[1], square[2], square[3]};
    KILN_EACH(i, 4) square[i] = Ints{given[0][i], given[1][i], given[2][i], given[3][i]};
  }
};

}  // namespace

constinit const Microkernels scalar_microkernels = VectorTable<PortableLanes>::microkernels();

}  // namespace kiln::cpu
