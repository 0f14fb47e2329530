static inline float4 ${name}(const __global ${stored}* first, bool is_aligned) {
  //$if narrow
  const uint2 word = is_aligned ? *(const __global uint2*)first : as_uint2(vload4(0, first));
  return (float4)(${lanes});
  //$else
  return as_float4(is_aligned ? *(const __global uint4*)first : vload4(0, first));
  //$end
}
