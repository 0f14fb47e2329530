// A power whose exponent is small and not whole, to within a few ulp.
static inline float ${name}(float base, float exponent) {
  const float size = fabs(base);
  const int bits = as_int(size < FLT_MIN ? size * 0x1p24f : size) - 0x3f3504f3;
  const float whole = (bits >> 23) - (size < FLT_MIN ? 24 : 0);
  const float mantissa = as_float((bits & 0x7fffff) + 0x3f3504f3);
  // The base's power of two goes its own way, so that its size adds no error.
  const float shifted = fma(exponent, whole, 0x1.8p23f);
  const float rest = fma(exponent, whole, 0x1.8p23f - shifted);
  float fraction;
  #ifdef __NV_CL_C_VERSION
  asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(fraction) : "f"(mantissa));
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(fraction) : "f"(fma(exponent, fraction, rest)));
  #else
  fraction = exp2(fma(exponent, log2(mantissa), rest));
  #endif
  const uint twos = clamp(as_int(shifted) - 0x4b400000, -200, 200) + 254;
  const float power = fraction * as_float(twos >> 1 << 23) * as_float((twos - (twos >> 1)) << 23);
  const float extreme = (size == 0) == (exponent > 0) ? 0 : INFINITY;
  return size == 0 || size == INFINITY ? extreme : base > 0 ? power : NAN;
}
