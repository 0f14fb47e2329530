#if defined(__aarch64__)

#include <arm_neon.h>

#include "runtime/cpu/compute/vector_table.h"

namespace kiln::cpu {
namespace {

struct NeonLanes {
  using Floats [[gnu::vector_size(16)]] = float;
  using Ints [[gnu::vector_size(16)]] = std::int32_t;
  using Words [[gnu::vector_size(16)]] = std::uint32_t;
  /// The vectors that a loop takes at once.
  static constexpr int group = 4;
  static constexpr bool can_stream = false;
  static constexpr bool has_slow_max = false;

  static uint8x8_t load4(const Byte* place) {
    std::uint32_t bytes = 0;
    __builtin_memcpy(&bytes, place, sizeof bytes);
    return vreinterpret_u8_u32(vdup_n_u32(bytes));
  }

  template <Form form>
  static Ints widen(const Byte* place) {
    if constexpr (form == Form::u8) return Ints(vmovl_u16(vget_low_u16(vmovl_u8(load4(place)))));
    if constexpr (form == Form::i8)
      return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u8(load4(place)))));
    if constexpr (form == Form::u16) return Ints(vmovl_u16(vreinterpret_u16_u8(vld1_u8(place))));
    if constexpr (form == Form::i16) return vmovl_s16(vreinterpret_s16_u8(vld1_u8(place)));
    if constexpr (form == Form::f16) return Ints(vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(place))));
  }

  template <Form form>
  static void narrow(Byte* place, Ints value) {
    if constexpr (form == Form::f16) vst1_u8(place, vreinterpret_u8_f16(vcvt_f16_f32(Floats(value))));
    if constexpr (form == Form::u16) vst1_u8(place, vreinterpret_u8_s16(vmovn_s32(value)));
    if constexpr (form == Form::u8) {
      const int16x4_t halves = vmovn_s32(value);
      const std::uint32_t bytes =
          vget_lane_u32(vreinterpret_u32_s8(vmovn_s16(vcombine_s16(halves, halves))), 0);
      __builtin_memcpy(place, &bytes, sizeof bytes);
    }
  }

  /// The bytes that `picks` names among the 16 at `place`, with 0 for 0x80.
  static uint8x16_t pick16(const Byte* place, const Byte* picks) {
    return vqtbl1q_u8(vld1q_u8(place), vld1q_u8(picks));
  }

  static bool any(Ints mask) { return vmaxvq_u32(Words(mask)) != 0; }
  static Ints blend(Ints mask, Ints set, Ints clear) { return vbslq_s32(Words(mask), set, clear); }

  static Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
  static Floats sqrt(Floats x) { return vsqrtq_f32(x); }
  static Floats floor(Floats x) { return vrndmq_f32(x); }
  static Floats ceil(Floats x) { return vrndpq_f32(x); }
  static Floats round(Floats x) { return vrndnq_f32(x); }
  static Floats min(Floats a, Floats b) { return vminq_f32(a, b); }
  static Floats max(Floats a, Floats b) { return vmaxq_f32(a, b); }
  static Ints min(Ints a, Ints b) { return vminq_s32(a, b); }
  static Ints max(Ints a, Ints b) { return vmaxq_s32(a, b); }
  static Words min(Words a, Words b) { return vminq_u32(a, b); }
  static Words max(Words a, Words b) { return vmaxq_u32(a, b); }
  static Floats peak(Floats so_far, Floats value) { return vmaxq_f32(so_far, value); }
  static Ints truncate(Floats x) { return vcvtq_s32_f32(x); }

  template <int distance>
  static Ints swap_lanes(Ints value) {
    return distance == 2 ? vextq_s32(value, value, 2) : vrev64q_s32(value);
  }

  KILN_INLINE static void transpose(Ints (&square)[4]) {
    KILN_EACH(pass, 2) {
      const int32x4x2_t even = vzipq_s32(square[0], square[2]);
      const int32x4x2_t odd = vzipq_s32(square[1], square[3]);
      KILN_EACH(i, 2) square[i] = even.val[i];
      KILN_EACH(i, 2) square[i + 2] = odd.val[i];
    }
  }
};

}  // namespace

constinit const Microkernels neon_microkernels = VectorTable<NeonLanes>::microkernels();

}  // namespace kiln::cpu

#endif
