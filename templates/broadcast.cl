//$ The map for a loop along which no load moves: a work-item loads once and stores many times.
const ${index} slot = group * GROUP + worker;
if (slot < SLOTS) {
  ${locate}
  const ${index} ${inner} = vector * VECTOR;
  ${once}
  #pragma unroll
  for (uint item = 0; item < ITEMS; ++item) {
    const ${index} ${walked} = run * ITEMS + item;
    //$if overshoots
    if (${walked} >= ${extent}) break;
    //$end
    ${each}
  }
}
