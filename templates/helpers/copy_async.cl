// Copies a word past the registers, or stores zeros if it does not exist.
static inline void ${name}(__local void* target, const __global void* source, bool exists) {
  #ifdef __NV_CL_C_VERSION
  asm volatile("cp.async.${cache}.shared.global [%0], [%1], ${bytes}, %2;"
      :: "r"((uint)(size_t)target), "l"(source), "r"(exists ? ${bytes} : 0) : "memory");
  #else
  *(__local ${word}*)target = exists ? *(const __global ${word}*)source : (${word})(0);
  #endif
}
