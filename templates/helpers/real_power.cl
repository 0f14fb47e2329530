// As C's pow. It works in pairs of floats, so it is exact wherever f32 holds the result. OpenCL's own may be
// 16 ulp off.
static inline float ${name}(float base, float exponent) {
  #pragma OPENCL FP_CONTRACT OFF
  // The base's size is 2^whole * (1 + above), where 1 + above lies within a factor of sqrt(2) of 1.
  const float size = fabs(base);
  const int bits = as_int(size < FLT_MIN ? size * 0x1p24f : size) - 0x3f3504f3;
  const float whole = (bits >> 23) - (size < FLT_MIN ? 24 : 0);
  const float above = as_float((bits & 0x7fffff) + 0x3f3504f3) - 1;
  // log2(1 + above) is an odd series in above / (2 + above).
  const float inverse = 1 / (2 + above);
  const float s = above * inverse;
  const float s_low = fma(-s, above, fma(-2.0f, s, above)) * inverse;
  const float z = s * s;
  const float terms = fma(fma(fma(0x1.58ae34p-2f, z, 0x1.a5c948p-2f), z, 0x1.2777p-1f), z, 0x1.ec709ep-1f);
  const float tail = fma(terms, z, 0x1.4ae0cp-25f);
  const float lead = fma(s, 0x1.715476p1f, whole);
  const float lead_low = fma(s_low, fma(3.0f, tail, 0x1.715476p1f), fma(s, 0x1.715476p1f, whole - lead));
  const float sum = fma(s, tail, lead);
  const float sum_low = fma(s, tail, lead - sum) + lead_low;
  const float logarithm = size == 0 ? -INFINITY : size < INFINITY ? sum : size;
  // The power is 2^(t + t_low), and f is what is left of t beside a whole number.
  const float t = exponent * logarithm;
  const float t_low = fma(exponent, sum_low, fma(exponent, sum, -t));
  const float shifted = t + 0x1.8p23f;
  const float f = t - (shifted - 0x1.8p23f);
  const float high = fma(fma(0x1.00a584p-16f, f, 0x1.44138ep-13f), f, 0x1.5d879ep-10f);
  const float curve = fma(fma(fma(high, f, 0x1.3b2a54p-7f), f, 0x1.c6b08ep-5f), f, 0x1.ebfbep-3f);
  const float line = fma(f, 0x1.62e43p-1f, 1.0f);
  const float bend = fma(f, fma(f, curve, -0x1.05c61p-29f), fma(f, 0x1.62e43p-1f, 1 - line));
  const float fraction = line + fma(t_low * 0x1.62e43p-1f, line + bend, bend);
  // Two factors, since the power of two may itself be too large or too small.
  const uint twos = as_uint(shifted) - 0x4b400000u + 254;
  const float scaled = fraction * as_float(twos >> 1 << 23) * as_float((twos - (twos >> 1)) << 23);
  const float far = t < 0 ? 0 : t * INFINITY;
  const float power = size == 1 || exponent == 0 ? 1 : fabs(t) < 160 ? scaled : far;
  const bool is_small = fabs(exponent) < 0x1p24f;
  const bool is_whole = is_small ? rint(exponent) == exponent : !isnan(exponent);
  const bool is_odd = is_small && is_whole && rint(exponent * 0.5f) != exponent * 0.5f;
  return base < 0 && size < INFINITY && !is_whole ? NAN : is_odd ? copysign(power, base) : power;
}
