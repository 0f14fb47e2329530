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

${body}
//$if copy_out
barrier(CLK_LOCAL_MEM_FENCE);
${copy_out}
//$end
