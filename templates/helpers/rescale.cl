// round(f32(f32(steps * scale) / the output's scale))
static inline long ${name}(long steps, float scale) {
  const float quotient = ${real_quotient}(convert_float_rte(steps) * scale, ${to_scale});
  return convert_long(${round}(clamp(quotient, -0x1p40f, 0x1p40f)));
}
