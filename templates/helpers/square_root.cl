// The correctly rounded root. OpenCL's own may be 3 ulp off, so that a square's need not be whole.
static inline float ${name}(float value) {
  #if defined(__NV_CL_C_VERSION)
  float root;
  asm("sqrt.rn.f32 %0, %1;" : "=f"(root) : "f"(value));
  return root;
  //$if serial
  #elif defined(__x86_64__) || defined(__aarch64__)
  return sqrt(value);
  //$end
  #else
  if (!(value > 0 && value < INFINITY)) return sqrt(value);
  int exponent;
  const uint mantissa = frexp(value, &exponent) * 0x1p24f;
  const int odd = exponent & 1;
  // The root of mantissa * 2^(24 - odd) has 24 bits. A guess is close, so its remainder fits in 32.
  const uint square = mantissa << (24 - odd);
  const uint guess = sqrt(ldexp((float)mantissa, 24 - odd));
  const int root = guess + (int)rint((float)(int)(square - guess * guess) / (float)(2 * guess));
  const int rest = square - (uint)root * (uint)root;
  return ldexp((float)(root + (rest > root) - (rest <= -root)), (exponent + odd) / 2 - 24);
  #endif
}
