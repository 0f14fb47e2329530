#ifdef __NV_CL_C_VERSION
static inline void ${name}(${sum}* upper, ${sum}* lower, uint4 rows, uint2 columns) {
  asm volatile("mma.sync.aligned.${shape} {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+${register}"(upper[0]), "+${register}"(upper[1]), "+${register}"(lower[0]), "+${register}"(lower[1])
      : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "r"(columns.x), "r"(columns.y));
}
#endif
