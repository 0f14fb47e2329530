//$ The block product on NVIDIA's tensor cores. Other compilers get the same sums from plain loops.
#ifdef __NV_CL_C_VERSION
#pragma unroll
for (uint deep = 0; deep < SLICE_DEPTH; deep += FRAGMENT_DEPTH) {
  uint4 row_fragments[BLOCK_ROWS / 2], column_fragments[BLOCK_COLUMNS / 4];
  #pragma unroll
  for (uint pair = 0; pair < BLOCK_COLUMNS / 4; ++pair) {
    column_fragments[pair] = ${read_columns}(${column_place}(column_reading, pair * 4 * COLUMN_WORKERS, deep));
  }
  #pragma unroll
  for (uint pair = 0; pair < BLOCK_ROWS / 2; ++pair) {
    row_fragments[pair] = ${read_rows}(${row_place}(row_reading, pair * 2 * ROW_WORKERS, deep));
  }
  #pragma unroll
  for (uint row = 0; row < BLOCK_ROWS; row += 2) {
    #pragma unroll
    for (uint column = 0; column < BLOCK_COLUMNS; column += 2) {
      const uint4 pair = column_fragments[column / 4];
      ${mma}(&sums[row][column], &sums[row + 1][column], row_fragments[row / 2], column % 4 ? pair.zw : pair.xy);
    }
  }
}
#else
(void)row_reading, (void)column_reading;
for (uint deep = slice * SLICE_DEPTH; deep < (slice + 1) * SLICE_DEPTH; ++deep) {
  for (uint held = 0; held < BLOCK_ROWS * BLOCK_COLUMNS; ++held) {
    const uint row = held / BLOCK_COLUMNS * ROW_WORKERS + y;
    const uint column = (held % BLOCK_COLUMNS / 2 * COLUMN_WORKERS + x) * 2 + held % 2;
    sums[held / BLOCK_COLUMNS][held % BLOCK_COLUMNS] += ${row_factor} * ${column_factor};
  }
}
#endif
