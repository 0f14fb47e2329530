// The masked bits with others set. NVIDIA's compiler would take two instructions for two constants.
static inline uint ${name}(uint bits, uint mask, uint others) {
  #ifdef __NV_CL_C_VERSION
  uint result;
  asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(result) : "r"(bits), "r"(mask), "r"(others));
  return result;
  #else
  return (bits & mask) | others;
  #endif
}
