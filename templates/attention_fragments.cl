//$ Attention on NVIDIA's tensor cores. A warp keeps its rows' queries, weights and sums in registers, as the
//$ fragments of the instruction. Other compilers get the same sums from plain loops.
// The gap after each line puts the lines of a fragment into different banks.
__local ushort keys[TILE_KEYS][TILE_DEPTH + 8] __attribute__((aligned(128)));
__local ushort values[TILE_KEYS][TILE_COLUMNS + 8] __attribute__((aligned(128)));
#ifndef __NV_CL_C_VERSION
__local float meeting[GROUP][BLOCK_ROWS][4];
#endif
// The last rows of a causal head have the most keys, so they start first.
const ${index} first_row = (ROW_TILES - 1 - group / (HEADS * BATCH)) * TILE_ROWS;
const ${index} head = group % HEADS;
const ${index} batch = group / HEADS % BATCH;
const uint lane = worker % 32;
const uint x = lane % 4;
const ${index} own_row = first_row + worker / 32 * (8 * BLOCK_ROWS) + lane / 4;
//$if causal
const ${index} reach = min(first_row + TILE_ROWS - 1, ROWS - 1) / SHARES + 1 + KEYS;
const ${index} end = reach - min(reach, QUERIES);
const ${index} nearest = first_row / SHARES + 1 + KEYS;
const ${index} seen_by_all = nearest - min(nearest, QUERIES);
//$else
const ${index} end = KEYS;
const ${index} seen_by_all = KEYS;
//$end

if (end > 0) {
  ${copy_first_keys}
}
#ifdef __NV_CL_C_VERSION
uint queries[TILE_DEPTH / 8][BLOCK_ROWS];
#pragma unroll
for (uint each = 0; each < TILE_DEPTH / 8 * BLOCK_ROWS; ++each) {
  const ${index} row = min(own_row + each % BLOCK_ROWS * 8, ROWS - 1);
  const ${index} query = row / SHARES;
  const ${index} share = row % SHARES;
  const uint depth = each / BLOCK_ROWS * 8 + 2 * x;
  const __global ushort* pair = ${q_place};
  queries[each / BLOCK_ROWS][each % BLOCK_ROWS] = each / BLOCK_ROWS * 8 >= DEPTH ? 0 : aligned ? *(const __global uint*)pair : as_uint(vload2(0, pair));
}
#endif
float peaks[BLOCK_ROWS], totals[BLOCK_ROWS] = {0}, sums[BLOCK_ROWS][TILE_COLUMNS / 4] = {{0}};
#pragma unroll
for (uint down = 0; down < BLOCK_ROWS; ++down) peaks[down] = -FLT_MAX;

// The values arrive while the keys are multiplied, and the next keys while the values are.
for (${index} first_key = 0; first_key < end; first_key += TILE_KEYS) {
  ${wait}();
  barrier(CLK_LOCAL_MEM_FENCE);
  ${copy_values}
  float scores[BLOCK_ROWS][BLOCK_KEYS] = {{0}};
  #ifdef __NV_CL_C_VERSION
  #pragma unroll
  for (uint deep = 0; deep < TILE_DEPTH / 8; deep += 2) {
    #pragma unroll
    for (uint across = 0; across < BLOCK_KEYS; across += 4) {
      const uint4 pair = ${read}(&keys[4 * across + lane % 8 + lane / 16 * 8][8 * deep + lane / 8 % 2 * 8]);
      #pragma unroll
      for (uint down = 0; down < BLOCK_ROWS; down += 2) {
        const uint4 rows = (uint4)(queries[deep][down], queries[deep][down + 1], queries[deep + 1][down], queries[deep + 1][down + 1]);
        ${mma}(&scores[down][across], &scores[down + 1][across], rows, pair.xy);
        ${mma}(&scores[down][across + 2], &scores[down + 1][across + 2], rows, pair.zw);
      }
    }
  }
  #else
  for (uint held = 0; held < BLOCK_ROWS * BLOCK_KEYS; ++held) {
    const ${index} row = min(own_row + held / BLOCK_KEYS * 8, ROWS - 1);
    const ${index} query = row / SHARES;
    const ${index} share = row % SHARES;
    const uint key = held % BLOCK_KEYS / 2 * 8 + 2 * x + held % 2;
    for (uint depth = 0; depth < DEPTH; ++depth) scores[held / BLOCK_KEYS][held % BLOCK_KEYS] += ${q} * ${staged_key};
  }
  #endif
  ${wait}();
  barrier(CLK_LOCAL_MEM_FENCE);
  if (first_key + TILE_KEYS < end) {
    ${copy_next_keys}
  }

  if (${is_plain} && first_key + TILE_KEYS <= seen_by_all) {
    #pragma unroll
    for (uint held = 0; held < BLOCK_ROWS * BLOCK_KEYS; ++held) scores[held / BLOCK_KEYS][held % BLOCK_KEYS] *= ${scale};
  } else {
    #pragma unroll
    for (uint held = 0; held < BLOCK_ROWS * BLOCK_KEYS; ++held) {
      const ${index} row = min(own_row + held / BLOCK_KEYS * 8, ROWS - 1);
      const ${index} query = row / SHARES;
      const ${index} share = row % SHARES;
      const ${index} wanted = first_key + held % BLOCK_KEYS / 2 * 8 + 2 * x + held % 2;
      const ${index} key = KEYS % TILE_KEYS == 0 ? wanted : min(wanted, KEYS - 1);
      float score = scores[held / BLOCK_KEYS][held % BLOCK_KEYS];
      ${finish_score}
      scores[held / BLOCK_KEYS][held % BLOCK_KEYS] = wanted < KEYS ? score : -INFINITY;
    }
  }
  float highers[BLOCK_ROWS];
  #pragma unroll
  for (uint down = 0; down < BLOCK_ROWS; ++down) {
    highers[down] = peaks[down];
    #pragma unroll
    for (uint across = 0; across < BLOCK_KEYS; ++across) highers[down] = fmax(highers[down], scores[down][across]);
  }
  ${join_peaks}
  #pragma unroll
  for (uint down = 0; down < BLOCK_ROWS; ++down) {
    const float fading = ${decay}(peaks[down] - highers[down]);
    peaks[down] = highers[down];
    totals[down] *= fading;
    #pragma unroll
    for (uint each = 0; each < TILE_COLUMNS / 4; ++each) sums[down][each] *= fading;
    #pragma unroll
    for (uint across = 0; across < BLOCK_KEYS; ++across) totals[down] += scores[down][across] = ${decay}(scores[down][across] - peaks[down]);
  }

  #ifdef __NV_CL_C_VERSION
  #pragma unroll
  for (uint across = 0; across < BLOCK_KEYS; across += 4) {
    uint4 weights[BLOCK_ROWS / 2];
    #pragma unroll
    for (uint down = 0; down < BLOCK_ROWS; down += 2) {
      weights[down / 2] = (uint4)(${pack}(&scores[down][across]), ${pack}(&scores[down + 1][across]), ${pack}(&scores[down][across + 2]), ${pack}(&scores[down + 1][across + 2]));
    }
    #pragma unroll
    for (uint each = 0; each < TILE_COLUMNS / 4; each += 4) {
      const uint4 pair = ${read_turned}(&values[4 * across + lane % 16][4 * each + lane / 16 * 8]);
      #pragma unroll
      for (uint down = 0; down < BLOCK_ROWS; down += 2) {
        ${mma}(&sums[down][each], &sums[down + 1][each], weights[down / 2], pair.xy);
        ${mma}(&sums[down][each + 2], &sums[down + 1][each + 2], weights[down / 2], pair.zw);
      }
    }
  }
  #else
  for (uint across = 0; across < BLOCK_KEYS; across += 4) {
    for (uint down = 0; down < BLOCK_ROWS; ++down) vstore4(vload4(0, &scores[down][across]), 0, meeting[worker][down]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint held = 0; held < BLOCK_ROWS * TILE_COLUMNS / 4; ++held) {
      const uint down = held / (TILE_COLUMNS / 4), each = held % (TILE_COLUMNS / 4);
      const uint column = each / 2 * 8 + 2 * x + each % 2;
      for (uint near = 0; near < 16; ++near) {
        const uint key = 4 * across + near;
        sums[down][each] += meeting[worker - x + near % 8 / 2][down][near / 8 * 2 + near % 2] * ${staged_value};
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  #endif
}

${join_totals}
#pragma unroll
for (uint down = 0; down < BLOCK_ROWS; ++down) {
  const ${index} row = own_row + down * 8;
  const ${index} query = row / SHARES;
  const ${index} share = row % SHARES;
  const float part = 1 / totals[down];
  #pragma unroll
  for (uint each = 0; each < TILE_COLUMNS / 4; each += 2) {
    const uint column = 4 * each + 2 * x;
    float answers[2] = {sums[down][each] * part, sums[down][each + 1] * part};
    const uint pair = totals[down] ${counts} ? ${pack}(answers) : 0;
    if (row >= ROWS || 4 * each >= COLUMNS) continue;
    if (aligned) *(__global uint*)&${result} = pair;
    else vstore2(as_ushort2(pair), 0, &${result});
  }
}
