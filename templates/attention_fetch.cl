//$ Loads a tile of keys or values into registers. Places past the end repeat the last one, so that no load
//$ waits behind a branch.
#pragma unroll ${unroll}
for (uint turn = 0; turn < ${turns}; ++turn) {
  const uint slot = turn * GROUP + worker;
  const ${index} key = min((${index})${first} + slot / (${width} / VECTOR), KEYS - 1);
  const ${index} past = key;
  const ${index} fresh = key - PAST;
  const uint ${along} = slot % (${width} / VECTOR) * VECTOR;
  ${target} = ${vector};
}
