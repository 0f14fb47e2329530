// The wrapper for NEON. avx2.cpp says what each member means.
#if defined(__aarch64__)

#include <arm_neon.h>

#include "runtime/cpu/simd/products.h"
#include "runtime/cpu/simd/table.h"

namespace kiln::cpu {
namespace {

struct Neon {
  static constexpr std::size_t width = 16;
  static constexpr int group = 4;
  /// Arm cores notice runs of whole-line stores by themselves.
  static constexpr bool can_stream = false;
  static constexpr bool has_fma = true;
  static constexpr int registers = 32;
  /// g++ loads all the rows' factors at once, so with six it would spill sums.
  static constexpr int tile_rows = 5;
  static constexpr bool has_masks = false;
  static constexpr bool has_float_max = true;

  using Raw = Vector<Byte, width>;
  using Shorts = Vector<std::uint16_t, width>;
  using Ints = Vector<std::int32_t, width>;
  using Longs = Vector<std::uint64_t, width>;
  using Floats = Vector<float, width>;

  static Raw load_apart(const Byte* place, std::ptrdiff_t /*distance*/) { return vld1q_u8(place); }
  static void store_apart(Byte* place, std::ptrdiff_t /*distance*/, Raw value, bool /*streams*/) {
    vst1q_u8(place, value);
  }

  static Floats load_f16(const Byte* place) { return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(place))); }
  static Raw to_f16(Floats low, Floats high) {
    return vreinterpretq_u8_f16(vcvt_high_f16_f32(vcvt_f16_f32(low), high));
  }

  template <int ways>
  KILN_INLINE static Raw pick(const Raw (&sources)[ways], Raw picks) {
    if constexpr (ways == 1) return vqtbl1q_u8(sources[0], picks);
    if constexpr (ways == 2) return vqtbl2q_u8({{sources[0], sources[1]}}, picks);
    if constexpr (ways == 3) return vqtbl3q_u8({{sources[0], sources[1], sources[2]}}, picks);
    if constexpr (ways == 4) return vqtbl4q_u8({{sources[0], sources[1], sources[2], sources[3]}}, picks);
  }

  static Floats look_up(const float (&table)[8], Ints index) {
    return Floats(vqtbl2q_u8(vld1q_u8_x2(reinterpret_cast<const Byte*>(table)),
                             Raw((index & 7) * 0x04040404 + 0x03020100)));
  }

  static bool any(Raw mask) { return vmaxvq_u32(vreinterpretq_u32_u8(mask)) != 0; }
  static Raw blend(Raw mask, Raw set, Raw clear) { return vbslq_u8(mask, set, clear); }
  static Shorts multiply_high(Shorts a, Shorts b) {
    return vuzp2q_u16(Shorts(vmull_u16(vget_low_u16(a), vget_low_u16(b))), Shorts(vmull_high_u16(a, b)));
  }
  static Longs multiply_low_words(Longs a, Longs b) { return vmull_u32(vmovn_u64(a), vmovn_u64(b)); }

  static Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
  static Floats sqrt(Floats x) { return vsqrtq_f32(x); }
  static Floats floor(Floats x) { return vrndmq_f32(x); }
  static Floats ceil(Floats x) { return vrndpq_f32(x); }
  static Floats round(Floats x) { return vrndnq_f32(x); }
  static Floats min(Floats a, Floats b) { return vminq_f32(a, b); }
  static Floats max(Floats a, Floats b) { return vmaxq_f32(a, b); }
  static Floats peak(Floats so_far, Floats value) { return vmaxq_f32(so_far, value); }
  static Ints truncate(Floats x) { return vcvtq_s32_f32(x); }

  /// Sixteen registers hold the whole table. A look-up covers a quarter, and leaves other lanes as they are.
  template <typename Use>
  static void with_map(const ByteMap& map, const Use& use) {
    // Separate variables, because compilers keep an aggregate of this size in memory.
    const uint8x16x4_t first = vld1q_u8_x4(map.table);
    const uint8x16x4_t second = vld1q_u8_x4(map.table + 64);
    const uint8x16x4_t third = vld1q_u8_x4(map.table + 128);
    const uint8x16x4_t fourth = vld1q_u8_x4(map.table + 192);
    use([&](Raw index) {
      Raw result = vqtbl4q_u8(first, index);
      result = vqtbx4q_u8(result, second, veorq_u8(index, vdupq_n_u8(64)));
      result = vqtbx4q_u8(result, third, veorq_u8(index, vdupq_n_u8(128)));
      return vqtbx4q_u8(result, fourth, veorq_u8(index, vdupq_n_u8(192)));
    });
  }
};

}  // namespace

constinit const Kernels neon_kernels = VectorTable<Neon>::with_vector_moves();
constinit const product::ProductKernels product::neon_products = product_kernels<Neon>(192 << 10);

}  // namespace kiln::cpu

#endif
