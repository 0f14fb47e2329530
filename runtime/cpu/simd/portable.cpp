// The wrapper for any processor: the compiler's own vectors, which it takes apart where there are none.
// avx2.cpp says what each member means.
#include "runtime/cpu/simd/products.h"
#include "runtime/cpu/simd/table.h"

namespace kiln::cpu {
namespace {

struct Portable {
  static constexpr std::size_t width = 16;
  static constexpr int group = 1;
  static constexpr bool can_stream = false;
  static constexpr bool has_fma = false;
  static constexpr int registers = 14;
  static constexpr int tile_rows = 4;
  static constexpr bool has_masks = false;
  static constexpr bool has_float_max = false;

  using Raw = Vector<Byte, width>;
  using Shorts = Vector<std::uint16_t, width>;
  using Ints = Vector<std::int32_t, width>;
  using Words = Vector<std::uint32_t, width>;
  using Longs = Vector<std::uint64_t, width>;
  using Floats = Vector<float, width>;
  using L = Lanes<Portable>;

  static Raw load_apart(const Byte* place, std::ptrdiff_t /*distance*/) { return L::load(place); }
  static void store_apart(Byte* place, std::ptrdiff_t /*distance*/, Raw value, bool /*streams*/) {
    L::write(place, value);
  }

  [[gnu::noinline]] static Ints from_half(Words bits) {
    const Words magnitude = bits & 0x7FFFU;
    const Words subnormal = Words(__builtin_convertvector(Ints(magnitude), Floats) * 0x1p-24F);
    const Words normal = (magnitude << 13U) + (112U << 23U);
    const Words finite = magnitude < 0x400U ? subnormal : normal;
    return Ints((magnitude >= 0x7C00U ? normal | 0x7F800000U : finite) | (bits & 0x8000U) << 16U);
  }

  [[gnu::noinline]] static Ints to_half(Words bits) {
    const Words magnitude = bits & 0x7FFFFFFFU;
    // Floats next to a half are as far apart as subnormal f16 are, so the addition does the rounding.
    const Words subnormal = Words(Floats(magnitude) + 0.5F) - 0x3F000000U;
    const Words normal = (magnitude - (112U << 23U) + 0xFFFU + (magnitude >> 13U & 1U)) >> 13U;
    const Words finite = magnitude < (113U << 23U) ? subnormal : normal;
    const Words special = 0x7C00U | (Words(magnitude > 0x7F800000U) & 0x200U);
    return Ints((magnitude >= (143U << 23U) ? special : finite) | (bits >> 16U & 0x8000U));
  }

  static Floats load_f16(const Byte* place) {
    return Floats(from_half(Words(L::load_widened<std::uint16_t, 4>(place))));
  }
  static Raw to_f16(Floats low, Floats high) {
    return L::permute<2, L::even_lane>(Raw(to_half(Words(low))), Raw(to_half(Words(high))));
  }

  static bool any(Raw mask) { return (Longs(mask)[0] | Longs(mask)[1]) != 0; }
  static Raw blend(Raw mask, Raw set, Raw clear) { return (mask & set) | (~mask & clear); }
  static Shorts multiply_high(Shorts a, Shorts b) {
    return Shorts((Words(a) & 0xFFFF) * (Words(b) & 0xFFFF) >> 16 |
                  ((Words(a) >> 16) * (Words(b) >> 16) & 0xFFFF0000));
  }
  static Longs multiply_low_words(Longs a, Longs b) { return (a & 0xFFFFFFFF) * (b & 0xFFFFFFFF); }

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
  static Floats peak(Floats so_far, Floats value) { return value > so_far ? value : so_far; }

  static Ints truncate(Floats x) {
    const Ints too_high = x >= 0x1p31F;
    const Ints too_low = x < -0x1p31F;
    const auto inside = Floats(Ints(x) & ~(too_high | too_low | is_nan(x)));
    return __builtin_convertvector(inside, Ints) | (too_high & INT32_MAX) | (too_low & INT32_MIN);
  }
};

}  // namespace

constinit const Kernels scalar_kernels = VectorTable<Portable>::with_scalar_moves();
constinit const product::ProductKernels product::scalar_products = product_kernels<Portable>(192 << 10);

}  // namespace kiln::cpu
