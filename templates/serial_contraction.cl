//$ A contraction for a CPU: one work-item packs both tiles, and keeps a block of sums in vector registers.
${locate}
const ${index} first_row = row_tile * TILE_ROWS;
const ${index} first_column = column_tile * TILE_COLUMNS;
const uint rows = min(ROWS - first_row, (${index})TILE_ROWS);
const uint columns = min(COLUMNS - first_column, (${index})TILE_COLUMNS);
${sum} row_tiles[ROW_TILE_SIZE] __attribute__((aligned(64)));
${sum} column_tiles[COLUMN_TILE_SIZE] __attribute__((aligned(64)));
${sum} sums[TILE_ROWS][TILE_COLUMNS] __attribute__((aligned(64))) = {{0}};
const ${index} first_step = 0;
${setup}
for (${index} step = 0; step < STEPS; ++step) {
  ${unaligned}
  for (size_t left = 0; left < columns; left += BLOCK_COLUMNS) {
    for (size_t top = 0; top < rows; top += BLOCK_ROWS) {
      ${sum}16 block[BLOCK_ROWS][BLOCK_COLUMNS / 16];
      #pragma unroll
      for (uint held = 0; held < BLOCK_ROWS * BLOCK_COLUMNS / 16; ++held) {
        block[held % BLOCK_ROWS][held / BLOCK_ROWS] = *(${sum}16*)&sums[top + held % BLOCK_ROWS][left + held / BLOCK_ROWS * 16];
      }
      for (uint deep = 0; deep < TILE_DEPTH; ++deep) {
        const ${sum}* const row_factors = ${row_place}(row_tiles + top, 0, deep);
        const ${sum}16* const column_factors = (const ${sum}16*)${column_place}(column_tiles + left, 0, deep);
        #pragma unroll
        for (uint held = 0; held < BLOCK_ROWS * BLOCK_COLUMNS / 16; ++held) {
          #pragma OPENCL FP_CONTRACT ON
          block[held % BLOCK_ROWS][held / BLOCK_ROWS] += row_factors[held % BLOCK_ROWS] * column_factors[held / BLOCK_ROWS];
        }
      }
      #pragma unroll
      for (uint held = 0; held < BLOCK_ROWS * BLOCK_COLUMNS / 16; ++held) {
        *(${sum}16*)&sums[top + held % BLOCK_ROWS][left + held / BLOCK_ROWS * 16] = block[held % BLOCK_ROWS][held / BLOCK_ROWS];
      }
    }
  }
}
${epilogue}
