// Keeps NVIDIA's compiler from computing a value anew in each turn of a loop.
static inline int ${name}(int value) {
  #ifdef __NV_CL_C_VERSION
  asm volatile("" : "+r"(value));
  #endif
  return value;
}
