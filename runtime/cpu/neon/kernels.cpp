#if defined(__aarch64__)

#include <arm_neon.h>

#include "runtime/cpu/vector_loops.h"

namespace kiln::cpu {
namespace {

struct Neon {
  using Vector = uint8x16_t;

  static Vector load(const Byte* place) { return vld1q_u8(place); }
  static void store(Byte* place, Vector value) { vst1q_u8(place, value); }
  static Vector load16(const Byte* place) { return load(place); }
  static void store_picked(Byte* target, Vector bytes, Vector picks) {
    store(target, vqtbl1q_u8(bytes, picks));
  }

  /// Does what vld3 and vst3 do, but for any element size and in both directions.
  template <int ways>
  struct Weaver {
    explicit Weaver(const Byte* picks) {
#pragma GCC unroll 4
      for (std::size_t way = 0; way < ways; ++way) indices[way] = load(picks + 16 * way);
    }

    void store(Byte* target, const Vector* loaded, int way) const {
      if constexpr (ways == 2) vst1q_u8(target, vqtbl2q_u8({loaded[0], loaded[1]}, indices[way]));
      if constexpr (ways == 3) vst1q_u8(target, vqtbl3q_u8({loaded[0], loaded[1], loaded[2]}, indices[way]));
      if constexpr (ways == 4)
        vst1q_u8(target, vqtbl4q_u8({loaded[0], loaded[1], loaded[2], loaded[3]}, indices[way]));
    }

    Vector indices[ways];
  };

  template <int size>
  static Vector splat(std::uint64_t bits) {
    if constexpr (size == 1) return vdupq_n_u8(static_cast<std::uint8_t>(bits));
    if constexpr (size == 2) return vreinterpretq_u8_u16(vdupq_n_u16(static_cast<std::uint16_t>(bits)));
    if constexpr (size == 4) return vreinterpretq_u8_u32(vdupq_n_u32(static_cast<std::uint32_t>(bits)));
    return vreinterpretq_u8_u64(vdupq_n_u64(bits));
  }

  template <int size>
  static Vector to_key(Vector bits, Vector flip, Vector bias) {
    const auto flipped = [&](Vector negative) { return veorq_u8(bits, vandq_u8(negative, flip)); };
    if constexpr (size == 1) {
      return vsubq_u8(bits, bias);  // No float is one byte wide.
    } else if constexpr (size == 2) {
      const Vector sorted = flipped(vreinterpretq_u8_u16(vcltzq_s16(vreinterpretq_s16_u8(bits))));
      return vreinterpretq_u8_u16(vsubq_u16(vreinterpretq_u16_u8(sorted), vreinterpretq_u16_u8(bias)));
    } else if constexpr (size == 4) {
      const Vector sorted = flipped(vreinterpretq_u8_u32(vcltzq_s32(vreinterpretq_s32_u8(bits))));
      return vreinterpretq_u8_u32(vsubq_u32(vreinterpretq_u32_u8(sorted), vreinterpretq_u32_u8(bias)));
    } else {
      const Vector sorted = flipped(vreinterpretq_u8_u64(vcltzq_s64(vreinterpretq_s64_u8(bits))));
      return vreinterpretq_u8_u64(vsubq_u64(vreinterpretq_u64_u8(sorted), vreinterpretq_u64_u8(bias)));
    }
  }

  template <int size>
  static Vector max(Vector left, Vector right) {
    if constexpr (size == 1)
      return vreinterpretq_u8_s8(vmaxq_s8(vreinterpretq_s8_u8(left), vreinterpretq_s8_u8(right)));
    if constexpr (size == 2)
      return vreinterpretq_u8_s16(vmaxq_s16(vreinterpretq_s16_u8(left), vreinterpretq_s16_u8(right)));
    if constexpr (size == 4)
      return vreinterpretq_u8_s32(vmaxq_s32(vreinterpretq_s32_u8(left), vreinterpretq_s32_u8(right)));
    return vbslq_u8(vreinterpretq_u8_u64(vcgtq_s64(vreinterpretq_s64_u8(left), vreinterpretq_s64_u8(right))),
                    left, right);
  }

  /// Only the result's low `size` bytes count.
  template <int size>
  static std::uint64_t max_across(Vector keys) {
    if constexpr (size == 1) return static_cast<std::uint8_t>(vmaxvq_s8(vreinterpretq_s8_u8(keys)));
    if constexpr (size == 2) return vmaxvq_s16(vreinterpretq_s16_u8(keys));
    if constexpr (size == 4) return vmaxvq_s32(vreinterpretq_s32_u8(keys));
    return vgetq_lane_u64(vreinterpretq_u64_u8(max<8>(keys, vextq_u8(keys, keys, 8))), 0);
  }

  /// Sixteen registers hold the whole table. A look-up covers a quarter, and leaves other lanes as they are.
  template <typename Use>
  static void with_table(const Byte* table, const Use& use) {
    // Separate variables, because compilers keep an aggregate of this size in memory.
    const uint8x16x4_t first = vld1q_u8_x4(table);
    const uint8x16x4_t second = vld1q_u8_x4(table + 64);
    const uint8x16x4_t third = vld1q_u8_x4(table + 128);
    const uint8x16x4_t fourth = vld1q_u8_x4(table + 192);
    use([&](Vector index) {
      Vector result = vqtbl4q_u8(first, index);
      result = vqtbx4q_u8(result, second, veorq_u8(index, splat<1>(64)));
      result = vqtbx4q_u8(result, third, veorq_u8(index, splat<1>(128)));
      return vqtbx4q_u8(result, fourth, veorq_u8(index, splat<1>(192)));
    });
  }
};

}  // namespace

// Arm cores notice runs of whole-line stores by themselves, so there is nothing to stream.
constinit const Kernels neon_kernels = VectorLoops<Neon>::table("neon", nullptr, nullptr);

}  // namespace kiln::cpu

#endif
