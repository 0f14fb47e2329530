// One rounding where the device has the instruction for it. fma() would be emulated where it has not.
static inline float ${name}(float left, float right, float sum) {
  #ifdef __NV_CL_C_VERSION
  return fma(left, right, sum);
  #else
  #pragma OPENCL FP_CONTRACT ON
  return left * right + sum;
  #endif
}
