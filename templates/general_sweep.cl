//$ One lane's share of the reducing loops.
//$if serial
//$if vectorize
#pragma clang loop vectorize(enable)
//$end
for (${index} turn = 0; turn < STEPS; ++turn) {
  const ${index} step = turn;
//$else
#pragma unroll ${unroll}
for (${index} turn = 0; turn < ${turns}; ++turn) {
  //$if overshoots
  // A lane past the end still loads, so that no branch keeps loads apart.
  const bool counts = turn + 1 < ${turns} || turn * LANES + lane < STEPS;
  const ${index} step = counts ? turn * LANES + lane : STEPS - 1;
  //$else
  const ${index} step = turn * LANES + lane;
  //$end
//$end
  ${locate}
  ${body}
}
