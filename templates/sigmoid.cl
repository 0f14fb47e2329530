static inline float ${name}(float value) {
  return 1 / (1 + ${exponential}(-value));
}
