// The wrapper for NEON's dot products of bytes, which serves only contractions. avx2.cpp says what each
// member means.
#if defined(__aarch64__)

#include <arm_neon.h>

#include "runtime/cpu/simd/products.h"

namespace kiln::cpu {
namespace {

struct NeonDot {
  static constexpr std::size_t width = 16;
  static constexpr int registers = 32;
  static constexpr int tile_rows = 5;
  static constexpr bool has_float_max = true;

  using Raw = Vector<Byte, width>;

  static Raw add_products(Raw sums, Raw rows, Raw columns) {
    return Raw(vdotq_s32(int32x4_t(sums), int8x16_t(columns), int8x16_t(rows)));
  }
};

}  // namespace

constinit const product::PackedKernels product::neon_dot_packed =
    packed_kernels<NeonDot, std::uint8_t>(false);

}  // namespace kiln::cpu

#endif
