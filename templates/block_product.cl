//$ The portable block product: for each term of the sum, the outer product of a few rows and columns.
#pragma unroll
for (uint deep = 0; deep < SLICE_DEPTH; ++deep) {
  ${sum} row_factors[BLOCK_ROWS], column_factors[BLOCK_COLUMNS];
  #pragma unroll
  for (uint run = 0; run < BLOCK_ROWS / ROW_RUN; ++run) {
    ${read_rows}
  }
  #pragma unroll
  for (uint run = 0; run < BLOCK_COLUMNS / COLUMN_RUN; ++run) {
    ${read_columns}
  }
  #pragma unroll
  for (uint row = 0; row < BLOCK_ROWS; ++row) {
    #pragma unroll
    for (uint each = 0; each < BLOCK_COLUMNS; ++each) {
      // Back and forth, so that each product shares a register with the one before.
      const uint column = row % 2 == 0 ? each : BLOCK_COLUMNS - 1 - each;
      //$if is_real
      sums[row][column] = ${multiply_add}(row_factors[row], column_factors[column], sums[row][column]);
      //$else
      sums[row][column] += (uint)row_factors[row] * column_factors[column];
      //$end
    }
  }
}
