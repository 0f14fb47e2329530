//$ For rows that are narrow, odd or read in a scattered order. A group takes a run of rows. Where those
//$ form one block of memory, the block passes through local memory in aligned 16-byte words.
${locate_tile}
const ${index} first_row = tile * TILE_ROWS;
//$if has_short_tile
const uint rows = min((${index})TILE_ROWS, ${row_extent} - first_row);
//$else
const uint rows = TILE_ROWS;
//$end
${blocks}
//$if copy_in
${copy_in}
barrier(CLK_LOCAL_MEM_FENCE);
//$end

// A strand keeps its column and walks down every LANES-th row.
//$if many_strands
for (uint strand = worker; strand < STRANDS; strand += GROUP) {
//$else
const uint strand = worker;
if (strand < STRANDS) {
//$end
  ${locate_strand}
  ${per_column}
  //$if both
  if (rows == TILE_ROWS) {
  //$end
    //$if batched
    for (${index} done = 0; done < ITEMS; done += BATCH) {
      ${type} results[BATCH];
      #pragma unroll
      for (uint item = 0; item < BATCH; ++item) {
        const ${index} row = phase + (done + item) * LANES;
        const ${index} ${row_index} = first_row + row;
        ${per_row}
        results[item] = ${result};
      }
      #pragma unroll
      for (uint item = 0; item < BATCH; ++item) {
        const ${index} row = phase + (done + item) * LANES;
        const ${index} ${row_index} = first_row + row;
        ${store_batch}
      }
    }
    //$end
  //$if both
  } else {
  //$end
    //$if plain
    for (${index} row = phase; row < rows; row += LANES) {
      const ${index} ${row_index} = first_row + row;
      ${whole_row}
    }
    //$end
  //$if both
  }
  //$end
}
//$if copy_out

barrier(CLK_LOCAL_MEM_FENCE);
${copy_out}
//$end
