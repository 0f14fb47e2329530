//$ Attention for a few queries: a group takes one, and streams its keys and values once.
enum { PARTS = GROUP / LANES };
__local float terms[PARTS][TURNS][LANES + 1], scores[PARTS][TURNS];
__local float peaks[PARTS], totals[PARTS], partial_sums[PARTS][ITEMS * LANES];
const ${index} first_column = group % RUNS * (ITEMS * LANES);
const ${index} share = group / RUNS % SHARES;
const ${index} query = group / RUNS / SHARES % QUERIES;
const ${index} head = group / RUNS / ROWS % HEADS;
const ${index} batch = group / RUNS / ROWS / HEADS;
const uint lane = worker % LANES;
const uint part = worker / LANES;

// Each part of the group keeps a running softmax over its own share of the keys.
float peak = -FLT_MAX, total = 0, sums[ITEMS] = {0};
for (${index} first_key = 0; first_key < KEYS; first_key += TURNS * PARTS) {
  // Places past an end repeat the last one, so that all loads of a round are in flight together.
  float values[TURNS][ITEMS], products[TURNS] = {0};
  #pragma unroll
  for (uint turn = 0; turn < TURNS; ++turn) {
    const ${index} key = min(first_key + turn * PARTS + part, KEYS - 1);
    const ${index} past = key;
    const ${index} fresh = key - PAST;
    #pragma unroll ${unroll_depth}
    for (${index} first_depth = 0; first_depth < DEPTH; first_depth += LANES) {
      const ${index} depth = first_depth + lane;
      if (DEPTH % LANES == 0 || depth < DEPTH) products[turn] = ${multiply_add}(${q}, ${k}, products[turn]);
    }
    #pragma unroll ${unroll_items}
    for (uint item = 0; item < ITEMS; ++item) {
      const ${index} wanted = first_column + item * LANES + lane;
      const ${index} column = COLUMNS % (ITEMS * LANES) == 0 ? wanted : min(wanted, COLUMNS - 1);
      values[turn][item] = ${v};
    }
  }
  #pragma unroll
  for (uint turn = 0; turn < TURNS; ++turn) terms[part][turn][lane] = products[turn];
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane < TURNS) {
    const ${index} wanted = first_key + lane * PARTS + part;
    const ${index} key = min(wanted, KEYS - 1);
    float score = 0;
    #pragma unroll
    for (uint other = 0; other < LANES; ++other) score += terms[part][lane][other];
    ${finish_score}
    scores[part][lane] = wanted < KEYS ? score : -INFINITY;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  float higher = peak;
  #pragma unroll
  for (uint turn = 0; turn < TURNS; ++turn) higher = fmax(higher, scores[part][turn]);
  const float fading = ${decay}(peak - higher);
  peak = higher;
  total *= fading;
  #pragma unroll ${unroll_items}
  for (uint item = 0; item < ITEMS; ++item) sums[item] *= fading;
  #pragma unroll
  for (uint turn = 0; turn < TURNS; ++turn) {
    if (first_key + turn * PARTS + part >= KEYS) continue;
    const float weight = ${decay}(scores[part][turn] - peak);
    total += weight;
    #pragma unroll ${unroll_items}
    for (uint item = 0; item < ITEMS; ++item) sums[item] = ${multiply_add}(weight, values[turn][item], sums[item]);
  }
}

if (lane == 0) peaks[part] = peak;
barrier(CLK_LOCAL_MEM_FENCE);
float highest = peak;
for (uint other = 0; other < PARTS; ++other) highest = fmax(highest, peaks[other]);
const float fading = ${decay}(peak - highest);
if (lane == 0) totals[part] = total * fading;
#pragma unroll ${unroll_items}
for (uint item = 0; item < ITEMS; ++item) partial_sums[part][item * LANES + lane] = sums[item] * fading;
barrier(CLK_LOCAL_MEM_FENCE);
for (uint across = worker; across < ITEMS * LANES && first_column + across < COLUMNS; across += GROUP) {
  const ${index} column = first_column + across;
  float weights = 0, sum = 0;
  for (uint other = 0; other < PARTS; ++other) {
    weights += totals[other];
    sum += partial_sums[other][across];
  }
  const float answer = weights ${counts} ? sum / weights : 0;
  ${result} = ${answer};
}
