//$ One lane's share of the reducing loops.
//$if put_aside
// A long sum runs in blocks, so that small terms are not lost beside a large total.
for (${index} first_turn = 0; first_turn < ${turns}; first_turn += BLOCK_TURNS) {
${put_aside}
const ${index} end_turn = min(first_turn + BLOCK_TURNS, ${turns});
//$end
//$if vectorize
#pragma clang loop vectorize(enable)
//$end
//$if unroll
#pragma unroll ${unroll}
//$end
for (${index} turn = ${first}; turn < ${end}; ++turn) {
  //$if locate
  //$if counts
  // A lane past the end still loads, so that no branch keeps loads apart.
  const bool counts = ${counts};
  const ${index} step = counts ? turn * LANES + lane : STEPS - 1;
  //$else
  //$if shared
  const ${index} step = turn * LANES + lane;
  //$else
  const ${index} step = turn;
  //$end
  //$end
  ${locate}
  //$end
  ${body}
}
//$if put_aside
${take_back}
}
//$end
