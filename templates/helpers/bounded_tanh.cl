// Some drivers' tanh never quite reaches 1, and PoCL's is undefined for a constant NaN.
static inline float ${name}(float value) {
  return fabs(value) <= 10 ? tanh(value) : isnan(value) ? value : copysign(1.0f, value);
}
