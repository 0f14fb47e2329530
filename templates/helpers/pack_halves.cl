// Two neighbouring floats, rounded, with the first in the low bits.
static inline uint ${name}(const float* pair) {
  #ifdef __NV_CL_C_VERSION
  uint bits;
  asm("cvt.rn.${type}x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(pair[1]), "f"(pair[0]));
  return bits;
  #else
  return ${low} | (uint)${high} << 16;
  #endif
}
