//$ Brings the lanes of an output together. They are SPACING work-items apart.
//$if shuffles
#ifdef __NV_CL_C_VERSION
#pragma unroll
for (uint gap = ${warp} / 2; gap > 0; gap /= 2) {
  if (gap >= LANES) continue;
  ${shuffles}
}
//$if warps
if (LANES > ${warp}) {
  if (lane % ${warp} == 0) {
    ${publish}
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  ${reset}
  if (lane % ${warps} < LANES / ${warp}) {
    const uint other = worker - lane + lane % ${warps} * ${warp};
    ${join}
  }
  #pragma unroll
  for (uint gap = ${warps} / 2; gap > 0; gap /= 2) {
    ${shuffles}
  }
}
//$end
#else
//$end
${publish}
barrier(CLK_LOCAL_MEM_FENCE);
//$if two_rounds
if (lane < LEADERS) {
  for (uint ahead = LEADERS; lane + ahead < LANES; ahead += LEADERS) {
    const uint other = worker + ahead * SPACING;
    ${join}
  }
  ${publish}
}
barrier(CLK_LOCAL_MEM_FENCE);
//$end
${reset}
//$if in_all
for (uint peer = 0; peer < LEADERS && peer < LANES; ++peer) {
//$else
for (uint peer = 0; peer < LEADERS && peer < LANES && lane == 0; ++peer) {
//$end
  const uint other = worker + (peer - lane) * SPACING;
  ${join}
}
//$if shuffles
#endif
//$end
