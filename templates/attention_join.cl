//$ Combines a number of each row among the four work-items that share the row.
#ifdef __NV_CL_C_VERSION
#pragma unroll
for (uint turn = 0; turn < 2 * BLOCK_ROWS; ++turn) {
  const float own = ${numbers}[turn / 2], other = ${swap}(own, 1 + turn % 2);
  ${numbers}[turn / 2] = ${combined};
}
#else
for (uint down = 0; down < BLOCK_ROWS; ++down) meeting[worker][down][0] = ${numbers}[down];
barrier(CLK_LOCAL_MEM_FENCE);
for (uint turn = 0; turn < 3 * BLOCK_ROWS; ++turn) {
  const float own = ${numbers}[turn / 3], other = meeting[worker ^ (1 + turn % 3)][turn / 3][0];
  ${numbers}[turn / 3] = ${combined};
}
barrier(CLK_LOCAL_MEM_FENCE);
#endif
