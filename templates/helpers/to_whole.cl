static inline float ${name}(float value) {
  #ifndef __NV_CL_C_VERSION
  // These are whole already, and PoCL's built-ins are undefined for them if they are constants.
  if (!(fabs(value) < 0x1p23f)) return value;
  #endif
  return ${function}(value);
}
