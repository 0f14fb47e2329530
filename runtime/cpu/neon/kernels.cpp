#if defined(__aarch64__)

#include <arm_neon.h>

#include <type_traits>

#include "runtime/cpu/vector_loops.h"

namespace kiln::cpu {
namespace {

struct Neon {
  using Vector = uint8x16_t;
  /// Arm cores notice runs of whole-line stores by themselves.
  static constexpr bool can_stream = false;

  static Vector load(const Byte* place) { return vld1q_u8(place); }
  static void store(Byte* place, Vector value) { vst1q_u8(place, value); }
  static void stream(Byte* place, Vector value) { store(place, value); }
  static Vector load16(const Byte* place) { return load(place); }
  static void store_picked(Byte* target, Vector bytes, Vector picks) {
    store(target, vqtbl1q_u8(bytes, picks));
  }

  /// The bytes that `picks` names among the 16 at `place`.
  static Vector spread16(const Byte* place, Vector picks) { return vqtbl1q_u8(load(place), picks); }
  static Vector where_equal(Vector left, Vector right, Vector equal, Vector other) {
    return vbslq_u8(vceqq_u8(left, right), equal, other);
  }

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
  static void with_map(const ByteMap& map, const Use& use) {
    // Separate variables, because compilers keep an aggregate of this size in memory.
    const uint8x16x4_t first = vld1q_u8_x4(map.table);
    const uint8x16x4_t second = vld1q_u8_x4(map.table + 64);
    const uint8x16x4_t third = vld1q_u8_x4(map.table + 128);
    const uint8x16x4_t fourth = vld1q_u8_x4(map.table + 192);
    use([&](Vector index) {
      Vector result = vqtbl4q_u8(first, index);
      result = vqtbx4q_u8(result, second, veorq_u8(index, splat<1>(64)));
      result = vqtbx4q_u8(result, third, veorq_u8(index, splat<1>(128)));
      return vqtbx4q_u8(result, fourth, veorq_u8(index, splat<1>(192)));
    });
  }
};

/// vld2 to vld4, for lanes of the type that `place` points to.
template <std::size_t ways, typename Lane>
auto load_apart(const Lane* place) {
  constexpr std::size_t size = sizeof(Lane);
  if constexpr (ways == 2 && size == 1) return vld2q_u8(place);
  if constexpr (ways == 2 && size == 2) return vld2q_u16(place);
  if constexpr (ways == 2 && size == 4) return vld2q_u32(place);
  if constexpr (ways == 2 && size == 8) return vld2q_u64(place);
  if constexpr (ways == 3 && size == 1) return vld3q_u8(place);
  if constexpr (ways == 3 && size == 2) return vld3q_u16(place);
  if constexpr (ways == 3 && size == 4) return vld3q_u32(place);
  if constexpr (ways == 3 && size == 8) return vld3q_u64(place);
  if constexpr (ways == 4 && size == 1) return vld4q_u8(place);
  if constexpr (ways == 4 && size == 2) return vld4q_u16(place);
  if constexpr (ways == 4 && size == 4) return vld4q_u32(place);
  if constexpr (ways == 4 && size == 8) return vld4q_u64(place);
}

/// vst2 to vst4.
template <std::size_t ways, typename Lane, typename Planes>
void store_woven(Lane* place, Planes planes) {
  constexpr std::size_t size = sizeof(Lane);
  if constexpr (ways == 2 && size == 1) vst2q_u8(place, planes);
  if constexpr (ways == 2 && size == 2) vst2q_u16(place, planes);
  if constexpr (ways == 2 && size == 4) vst2q_u32(place, planes);
  if constexpr (ways == 2 && size == 8) vst2q_u64(place, planes);
  if constexpr (ways == 3 && size == 1) vst3q_u8(place, planes);
  if constexpr (ways == 3 && size == 2) vst3q_u16(place, planes);
  if constexpr (ways == 3 && size == 4) vst3q_u32(place, planes);
  if constexpr (ways == 3 && size == 8) vst3q_u64(place, planes);
  if constexpr (ways == 4 && size == 1) vst4q_u8(place, planes);
  if constexpr (ways == 4 && size == 2) vst4q_u16(place, planes);
  if constexpr (ways == 4 && size == 4) vst4q_u32(place, planes);
  if constexpr (ways == 4 && size == 8) vst4q_u64(place, planes);
}

template <std::size_t ways, typename Lane>
void weave_of(Weave weave, std::size_t steps) {
  using Planes = decltype(load_apart<ways, Lane>(nullptr));
  using Plane = std::remove_extent_t<decltype(Planes::val)>;
  if (weave.joins) {
    for (std::size_t at = 0; at < 16 * steps; at += 16) {
      Planes planes;
#pragma GCC unroll 4
      for (std::size_t way = 0; way < ways; ++way)
        planes.val[way] = reinterpret_cast<Plane>(Neon::load(weave.sources[way] + at));
      store_woven<ways>(reinterpret_cast<Lane*>(weave.targets[0] + ways * at), planes);
    }
    return;
  }
  for (std::size_t at = 0; at < 16 * steps; at += 16) {
    const Planes planes = load_apart<ways>(reinterpret_cast<const Lane*>(weave.sources[0] + ways * at));
#pragma GCC unroll 4
    for (std::size_t way = 0; way < ways; ++way)
      Neon::store(weave.targets[way] + at, reinterpret_cast<Neon::Vector>(planes.val[way]));
  }
}

template <std::size_t ways>
void weave_units(const Weave& weave, std::size_t steps) {
  if (weave.unit == 1) return weave_of<ways, std::uint8_t>(weave, steps);
  if (weave.unit == 2) return weave_of<ways, std::uint16_t>(weave, steps);
  weave.unit == 4 ? weave_of<ways, std::uint32_t>(weave, steps) : weave_of<ways, std::uint64_t>(weave, steps);
}

void weave_planes(const Weave& weave, std::size_t steps) {
  if (weave.ways == 2) return weave_units<2>(weave, steps);
  weave.ways == 3 ? weave_units<3>(weave, steps) : weave_units<4>(weave, steps);
}

}  // namespace

constinit const Kernels neon_kernels =
    VectorLoops<Neon>::table("neon", nullptr, nullptr, nullptr, weave_planes);

}  // namespace kiln::cpu

#endif
