static inline float ${name}(float value) {
  //$if serial
  // The built-in is a call, which would keep the loop around it scalar.
  const float x = value < -104.0f ? -104.0f : value > 89.0f ? 89.0f : value;
  const float shifted = x * 0x1.715476p0f + 0x1.8p23f;
  const float whole = shifted - 0x1.8p23f;
  const float r = x - whole * 0x1.62e4p-1f - whole * 0x1.7f7d1cp-20f;
  const float high = 1 / 24.0f + r * (1 / 120.0f + r * (1 / 720.0f + r * (1 / 5040.0f)));
  const float series = 1 + (r + r * r * (0.5f + r * (1 / 6.0f + r * high)));
  // Two factors, since the power of two may itself be too large or too small.
  const int exponent = as_int(shifted) - 0x4b400000;
  const int part = exponent >> 1;
  return series * as_float((uint)(part + 127) << 23) * as_float((uint)(exponent - part + 127) << 23);
  //$else
  #ifndef __NV_CL_C_VERSION
  // PoCL's built-in is undefined for a constant NaN.
  if (isnan(value)) return value;
  #endif
  return exp(value);
  //$end
}
