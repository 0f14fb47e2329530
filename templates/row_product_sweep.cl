//$ One lane's share of the depth. A lane past the end still loads, so that no branch keeps loads apart.
#pragma unroll ${unroll}
for (${index} turn = 0; turn < TURNS; ++turn) {
  const bool counts = STEPS % LANES == 0 || turn * LANES + lane < STEPS;
  const ${index} start = (counts ? turn * LANES + lane : STEPS - 1) * VECTOR;
  ${body}
}
