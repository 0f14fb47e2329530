//$ Attention as two products around a running softmax. The scores never leave the group.
enum { ROW_WORKERS = GROUP / KEY_WORKERS };
enum { VECTORS = TILE_COLUMNS / VECTOR / KEY_WORKERS };
// The gap after each line puts the lines that neighbours read into different banks.
__local ${vector} queries[TILE_ROWS][TILE_DEPTH / VECTOR + 1];
// A tile of values takes the place of its keys.
__local ${vector} lines[TILE_KEYS][LINE / VECTOR + 1];
__local float weights[TILE_ROWS][TILE_KEYS + 4] __attribute__((aligned(16)));
__local float meeting[TILE_ROWS][KEY_WORKERS];
// The last rows of a causal head have the most keys, so they start first.
const ${index} first_row = (ROW_TILES - 1 - group / (HEADS * BATCH)) * TILE_ROWS;
const ${index} head = group % HEADS;
const ${index} batch = group / HEADS % BATCH;
const uint x = worker % KEY_WORKERS;
const uint y = worker / KEY_WORKERS;
//$if causal
const ${index} reach = min(first_row + TILE_ROWS - 1, ROWS - 1) / SHARES + 1 + KEYS;
const ${index} end = reach - min(reach, QUERIES);
//$else
const ${index} end = KEYS;
//$end

// The shares of one head are neighbouring rows, so that they use the same tiles of keys and values.
//$if serial
//$else
// A tile is on its way while the one before it is multiplied.
float4 next_keys[KEY_TURNS], next_values[VALUE_TURNS];
if (end > 0) {
  ${fetch_first_keys}
}
#pragma unroll 8
//$end
for (uint slot = worker; slot < TILE_ROWS * TILE_DEPTH / VECTOR; slot += GROUP) {
  const ${index} row = min(first_row + slot / (TILE_DEPTH / VECTOR), ROWS - 1);
  const ${index} query = row / SHARES;
  const ${index} share = row % SHARES;
  const uint depth = slot % (TILE_DEPTH / VECTOR) * VECTOR;
  queries[slot / (TILE_DEPTH / VECTOR)][depth / VECTOR] = ${q_vector};
}
float peaks[BLOCK_ROWS], totals[BLOCK_ROWS];
${vector} sums[BLOCK_ROWS][VECTORS];
#pragma unroll
for (uint down = 0; down < BLOCK_ROWS; ++down) {
  peaks[down] = -FLT_MAX;
  totals[down] = 0;
  #pragma unroll
  for (uint each = 0; each < VECTORS; ++each) sums[down][each] = 0;
}

for (${index} first_key = 0; first_key < end; first_key += TILE_KEYS) {
  //$if serial
  ${fetch_keys}
  //$else
  #pragma unroll
  for (uint turn = 0; turn < KEY_TURNS; ++turn) {
    const uint slot = turn * GROUP + worker, line = slot / (TILE_DEPTH / VECTOR);
    if (line < TILE_KEYS) lines[line][slot % (TILE_DEPTH / VECTOR)] = next_keys[turn];
  }
  ${fetch_values}
  //$end
  ${barrier}

  float scores[BLOCK_ROWS][BLOCK_KEYS] = {{0}};
  //$if serial
  for (uint down = 0; down < BLOCK_ROWS; ++down) {
    for (uint across = 0; across < BLOCK_KEYS; ++across) {
      #pragma OPENCL FP_CONTRACT ON
      float8 terms = 0;
      #pragma unroll
      for (uint deep = 0; deep < TILE_DEPTH / VECTOR; ++deep) terms += queries[down][deep] * lines[across][deep];
      const float4 fewer = terms.lo + terms.hi;
      scores[down][across] = (fewer.x + fewer.z) + (fewer.y + fewer.w);
    }
  }
  //$else
  #pragma unroll 4
  for (uint deep = 0; deep < TILE_DEPTH / VECTOR; ++deep) {
    #pragma unroll
    for (uint down = 0; down < BLOCK_ROWS; ++down) {
      #pragma unroll
      for (uint across = 0; across < BLOCK_KEYS; ++across) {
        const float4 left = queries[down * ROW_WORKERS + y][deep];
        const float4 right = lines[across * KEY_WORKERS + x][deep];
        const float so_far = ${multiply_add}(left.y, right.y, ${multiply_add}(left.x, right.x, scores[down][across]));
        scores[down][across] = ${multiply_add}(left.w, right.w, ${multiply_add}(left.z, right.z, so_far));
      }
    }
  }
  #pragma unroll
  //$end
  for (uint down = 0; down < BLOCK_ROWS; ++down) {
    const ${index} row = min(first_row + down * ROW_WORKERS + y, ROWS - 1);
    const ${index} query = row / SHARES;
    const ${index} share = row % SHARES;
    float higher = peaks[down];
    #pragma unroll
    for (uint across = 0; across < BLOCK_KEYS; ++across) {
      const ${index} wanted = first_key + across * KEY_WORKERS + x;
      const ${index} key = min(wanted, KEYS - 1);
      float score = scores[down][across];
      ${finish_score}
      scores[down][across] = wanted < KEYS ? score : -INFINITY;
      higher = fmax(higher, scores[down][across]);
    }
    meeting[down * ROW_WORKERS + y][x] = higher;
  }
  ${barrier}

  //$if serial
  ${fetch_values}
  //$else
  #pragma unroll
  for (uint turn = 0; turn < VALUE_TURNS; ++turn) {
    const uint slot = turn * GROUP + worker, line = slot / (TILE_COLUMNS / VECTOR);
    if (line < TILE_KEYS) lines[line][slot % (TILE_COLUMNS / VECTOR)] = next_values[turn];
  }
  if (first_key + TILE_KEYS < end) {
    ${fetch_next_keys}
  }
  #pragma unroll
  //$end
  for (uint down = 0; down < BLOCK_ROWS; ++down) {
    float higher = peaks[down];
    #pragma unroll
    for (uint other = 0; other < KEY_WORKERS; ++other) higher = fmax(higher, meeting[down * ROW_WORKERS + y][other]);
    const float fading = ${decay}(peaks[down] - higher);
    peaks[down] = higher;
    totals[down] *= fading;
    #pragma unroll
    for (uint each = 0; each < VECTORS; ++each) sums[down][each] *= fading;
    #pragma unroll
    for (uint across = 0; across < BLOCK_KEYS; ++across) {
      const float weight = ${decay}(scores[down][across] - higher);
      totals[down] += weight;
      weights[down * ROW_WORKERS + y][across * KEY_WORKERS + x] = weight;
    }
  }
  ${barrier}

  //$if serial
  for (uint down = 0; down < BLOCK_ROWS; ++down) {
    for (uint across = 0; across < TILE_KEYS; ++across) {
      #pragma OPENCL FP_CONTRACT ON
      #pragma unroll
      for (uint each = 0; each < VECTORS; ++each) sums[down][each] += weights[down][across] * lines[across][each];
    }
  }
  //$else
  #pragma unroll 2
  for (uint across = 0; across < TILE_KEYS; across += 4) {
    #pragma unroll
    for (uint down = 0; down < BLOCK_ROWS; ++down) {
      float four[4];
      vstore4(*(const __local float4*)&weights[down * ROW_WORKERS + y][across], 0, four);
      #pragma unroll
      for (uint each = 0; each < 4 * VECTORS; ++each) {
        const float weight = four[each / VECTORS];
        const float4 value = lines[across + each / VECTORS][each % VECTORS * KEY_WORKERS + x];
        const float4 sum = sums[down][each % VECTORS];
        sums[down][each % VECTORS] = (float4)(${multiply_add}(weight, value.x, sum.x), ${multiply_add}(weight, value.y, sum.y), ${multiply_add}(weight, value.z, sum.z), ${multiply_add}(weight, value.w, sum.w));
      }
    }
  }
  //$end
  ${barrier}
}

#pragma unroll
for (uint down = 0; down < BLOCK_ROWS; ++down) meeting[down * ROW_WORKERS + y][x] = totals[down];
${barrier}
//$if serial
//$else
#pragma unroll
//$end
for (uint down = 0; down < BLOCK_ROWS; ++down) {
  const ${index} row = first_row + down * ROW_WORKERS + y;
  const ${index} query = row / SHARES;
  const ${index} share = row % SHARES;
  float total = 0;
  for (uint other = 0; other < KEY_WORKERS; ++other) total += meeting[down * ROW_WORKERS + y][other];
  #pragma unroll
  for (uint each = 0; each < VECTORS; ++each) {
    float lanes[VECTOR];
    ${store_vector}(sums[down][each] / total, 0, lanes);
    #pragma unroll
    for (uint v = 0; v < VECTOR; ++v) {
      const uint column = (each * KEY_WORKERS + x) * VECTOR + v;
      const float answer = total ${counts} ? lanes[v] : 0;
      if (row < ROWS && column < COLUMNS) ${result} = ${answer};
    }
  }
}
