//$ Attention for a few queries: a group takes one, and streams its keys and values once.
enum { PARTS = GROUP / LANES };
__local float scores[GROUP], peaks[PARTS], totals[PARTS], partial_sums[PARTS][ITEMS * LANES];
const ${index} first_column = group % RUNS * (ITEMS * LANES);
const ${index} share = group / RUNS % SHARES;
const ${index} query = group / RUNS / SHARES % QUERIES;
const ${index} head = group / RUNS / ROWS % HEADS;
const ${index} batch = group / RUNS / ROWS / HEADS;
const uint lane = worker % LANES;
const uint part = worker / LANES;

// Each part of the group keeps a running softmax over its own share of the keys.
float peak = -FLT_MAX, total = 0, sums[ITEMS] = {0};
for (${index} first_key = 0; first_key < KEYS; first_key += GROUP) {
  {
    const ${index} key = first_key + worker;
    const ${index} past = key;
    const ${index} fresh = key - PAST;
    float score = -INFINITY;
    if (key < KEYS) {
      score = 0;
      #pragma unroll 16
      for (${index} depth = 0; depth < DEPTH; ++depth) score = ${multiply_add}(${q}, ${k}, score);
      ${finish_score}
    }
    scores[worker] = score;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  float higher = peak;
  for (uint turn = 0; turn < LANES; ++turn) higher = fmax(higher, scores[turn * PARTS + part]);
  const float fading = ${decay}(peak - higher);
  peak = higher;
  total *= fading;
  for (uint item = 0; item < ITEMS; ++item) sums[item] *= fading;
  #pragma unroll 4
  for (uint turn = 0; turn < LANES; ++turn) {
    const ${index} key = first_key + turn * PARTS + part;
    const ${index} past = key;
    const ${index} fresh = key - PAST;
    const float weight = ${decay}(scores[turn * PARTS + part] - peak);
    total += weight;
    for (uint item = 0; item < ITEMS; ++item) {
      const ${index} column = first_column + item * LANES + lane;
      if (key < KEYS && column < COLUMNS) sums[item] = ${multiply_add}(weight, ${v}, sums[item]);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

if (lane == 0) {
  peaks[part] = peak;
  totals[part] = total;
}
for (uint item = 0; item < ITEMS; ++item) partial_sums[part][item * LANES + lane] = sums[item];
barrier(CLK_LOCAL_MEM_FENCE);
for (uint across = worker; across < ITEMS * LANES && first_column + across < COLUMNS; across += GROUP) {
  const ${index} column = first_column + across;
  float highest = -FLT_MAX, weights = 0, sum = 0;
  for (uint other = 0; other < PARTS; ++other) highest = fmax(highest, peaks[other]);
  for (uint other = 0; other < PARTS; ++other) {
    const float fading = ${decay}(peaks[other] - highest);
    weights += totals[other] * fading;
    sum += partial_sums[other][across] * fading;
  }
  const float answer = weights == 0 ? 0 : sum / weights;
  ${result} = ${answer};
}
