#ifdef __NV_CL_C_VERSION
static inline uint4 ${name}(const __local void* line) {
  uint x, y, z, w;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4${turn}.shared.b16 {%0, %1, %2, %3}, [%4];"
      : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "r"((uint)(size_t)line) : "memory");
  return (uint4)(x, y, z, w);
}
#endif
