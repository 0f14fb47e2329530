static inline long ${name}(int value) {
  #if defined(__NV_CL_C_VERSION) || defined(__x86_64__) || defined(__aarch64__)
  return value;
  #else
  // After a plain cast, Mesa 22 compares the result wrongly with a constant.
  return as_long((int2)(value, value < 0 ? -1 : 0));
  #endif
}
