// The correctly rounded quotient. OpenCL's own may be 2.5 ulp off, so that n / n need not be 1.
static inline float ${name}(float value, float divisor) {
  #if defined(__NV_CL_C_VERSION)
  float quotient;
  asm("div.rn.f32 %0, %1, %2;" : "=f"(quotient) : "f"(value), "f"(divisor));
  return quotient;
  //$if serial
  #elif defined(__x86_64__) || defined(__aarch64__)
  return value / divisor;
  //$end
  #else
  if (!isfinite(value) || !isfinite(divisor) || value == 0 || divisor == 0) return value / divisor;
  int up, down;
  const uint top = frexp(fabs(value), &up) * 0x1p24f;
  const uint bottom = frexp(fabs(divisor), &down) * 0x1p24f;
  const int shift = top < bottom;
  // The mantissas divide as integers. The guess is close, so its remainder fits in 32 bits.
  const uint guess = (uint)((float)(top << shift) / (float)bottom * 0x1p25f) - 32;
  const uint rest = (top << shift << 25) - guess * bottom;
  const uint digits = (guess + rest / bottom) << 1 | (rest % bottom != 0);
  const int exponent = min(up - down - shift + 126, 254);
  const int dropped = clamp(3 - exponent, 3, 31);
  const uint rounded = (digits + (1u << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
  const uint size = min(((uint)max(exponent, 0) << 23) + rounded, 0x7f800000u);
  return as_float(size | ((as_uint(value) ^ as_uint(divisor)) & 0x80000000u));
  #endif
}
