//$ A group computes a tile of a matrix product, and each of its work-items a block of that.
${locate}
const ${index} first_row = row_tile * TILE_ROWS;
const ${index} first_column = column_tile * TILE_COLUMNS;
// Each slice of the group sums its own share of a step's depth, for the whole tile.
const uint slice = SLICES == 1 ? 0 : worker / (ROW_WORKERS * COLUMN_WORKERS);
const uint member = SLICES == 1 ? worker : worker % (ROW_WORKERS * COLUMN_WORKERS);
//$if tensor_cores
const uint lane = worker % 32;
const uint warp_y = member / 32 / (COLUMN_WORKERS / 4);
const uint warp_x = member / 32 % (COLUMN_WORKERS / 4);
const uint y = warp_y * 8 + lane / 4;
const uint x = warp_x * 4 + lane % 4;
//$else
// Neighbours read the same words of local memory, which are then served once.
const uint y = member % PAIR + member / (PAIR * WAVE_WIDTH) % (ROW_WORKERS / PAIR) * PAIR;
const uint x = member / PAIR % WAVE_WIDTH + member / (WAVE_WIDTH * ROW_WORKERS) * WAVE_WIDTH;
//$end
const uint rows = min(ROWS - first_row, (${index})TILE_ROWS);
const uint columns = min(COLUMNS - first_column, (${index})TILE_COLUMNS);
const ${index} first_step = ${first_step};
${totals}
${sum} sums[BLOCK_ROWS][BLOCK_COLUMNS] = {{0}};

// A buffer holds a tile of each factor.
enum { BUFFER_SIZE = ROW_TILE_SIZE + COLUMN_TILE_SIZE };
__local ${row_type}* const row_tiles = (__local ${row_type}*)shared;
__local ${column_type}* const column_tiles = (__local ${column_type}*)shared + ROW_TILE_SIZE;
${setup}
//$if one_buffer
const uint buffer = 0;
//$else
uint buffer = BUFFER_SIZE;
//$end
//$if tensor_cores
// Each eighth of a warp points at the lines of one fragment: two neighbours, and the two halves of their depth.
const uint row_term = slice * SLICE_DEPTH + lane / 16 * (FRAGMENT_DEPTH / 2);
const uint column_term = slice * SLICE_DEPTH + lane / 8 % 2 * (FRAGMENT_DEPTH / 2);
const uint first_of_rows = lane / 8 % 2 * ROW_WORKERS + warp_y * 8;
const uint first_of_columns = lane / 16 * 2 * COLUMN_WORKERS + warp_x * 8;
//$if row_is_turned
__local ${row_type}* row_reading = ${row_place}(row_tiles + buffer, first_of_rows, row_term + lane % 8);
//$else
__local ${row_type}* row_reading = ${row_place}(row_tiles + buffer, first_of_rows + lane % 8, row_term);
//$end
//$if column_is_turned
__local ${column_type}* column_reading = ${column_place}(column_tiles + buffer, first_of_columns, column_term + lane % 8);
//$else
__local ${column_type}* column_reading = ${column_place}(column_tiles + buffer, first_of_columns + lane % 8, column_term);
//$end
//$else
__local ${row_type}* row_reading = ${row_place}(row_tiles + buffer, y * ROW_RUN, slice * SLICE_DEPTH);
__local ${column_type}* column_reading = ${column_place}(column_tiles + buffer, x * COLUMN_RUN, slice * SLICE_DEPTH);
//$end

// A turn loads the tiles of one step while it multiplies those of an earlier one.
//$if one_buffer
//$else
int forward = buffer;
//$end
#pragma unroll 1
for (${index} turn = 0; turn < STEPS + LAG; ++turn) {
  const ${index} step = first_step + turn;
  //$if unaligned
  if (turn < STEPS && aligned) {
  //$else
  if (turn < STEPS) {
  //$end
    ${fetch}
  }
  if (turn >= LAG) {
    ${multiply}
    ${add_totals}
  }
  //$if one_buffer
  barrier(CLK_LOCAL_MEM_FENCE);
  //$end
  if (turn < STEPS) {
    //$if unaligned
    if (aligned) {
      ${deposit}
    } else {
      ${unaligned}
    }
    //$else
    ${deposit}
    //$end
  }
  //$if wait
  ${wait}();
  //$end
  barrier(CLK_LOCAL_MEM_FENCE);
  //$if one_buffer
  //$else
  // The next turn loads into the buffer that this one read.
  row_writing += forward;
  column_writing += forward;
  forward = buffer == (BUFFERS - 1) * BUFFER_SIZE ? -buffer : BUFFER_SIZE;
  buffer += forward;
  row_reading += forward;
  column_reading += forward;
  //$end
}

// The sums pass through local memory, where the slices meet and whole lines can be stored.
__local ${sum}* const staged = (__local ${sum}*)shared;
__local ${column_run}* const own_sums = (__local ${column_run}*)&staged[(slice * ROUND_ROWS * ROW_WORKERS + y) * PITCH] + x;
#pragma unroll 1
for (uint round = 0; round < ROUNDS; ++round) {
  ${prefetch}
  #pragma unroll
  for (uint held = 0; held < ROUND_ROWS; ++held) {
    #pragma unroll
    for (uint run = 0; run < BLOCK_COLUMNS / COLUMN_RUN; ++run) {
      own_sums[held * (ROW_WORKERS * PITCH / COLUMN_RUN) + run * COLUMN_WORKERS] = ${held_run};
    }
  }
  // Registers cannot be indexed, so the rows of the next round move up.
  #pragma unroll
  for (int held = 0; held < BLOCK_ROWS - ROUND_ROWS; ++held) {
    #pragma unroll
    for (uint column = 0; column < BLOCK_COLUMNS; ++column) sums[held][column] = sums[held + ROUND_ROWS][column];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  ${epilogue}
  barrier(CLK_LOCAL_MEM_FENCE);
}
