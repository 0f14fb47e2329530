// A strand keeps its column and walks down every LANES-th row.
//$if many_strands
for (uint strand = worker; strand < STRANDS; strand += GROUP) {
//$else
const uint strand = worker;
if (strand < STRANDS) {
//$end
  ${locate}
  ${per_column}
  //$if both
  if (rows == TILE_ROWS) {
  //$end
    //$if batch
    for (${index} done = 0; done < ITEMS; done += BATCH) {
      ${batch}
    }
    //$end
  //$if both
  } else {
  //$end
    //$if plain
    for (${index} row = phase; row < rows; row += LANES) {
      const ${index} ${row_index} = first_row + row;
      ${row}
    }
    //$end
  //$if both
  }
  //$end
}
