//$ Each row has one owner, which goes through all the updates in their order. So repeated places need no atomics, and give the same bits in every run.
const ${index} item = group * GROUP + worker;
const ${index} inner = item % INNER;
const ${index} owner = item / INNER % OWNERS;
const ${index} outer = item / INNER / OWNERS;
if (outer >= OUTER) return;
for (${index} row = owner; row < ROWS; row += OWNERS) {
  const ${type} older = ${data};
  ${result} = as_${stored}(older);
}
for (${index} update = 0; update < UPDATES; ++update) {
  const ulong place = ${place};
  const ${index} row = place;
  if (place >= ROWS || row % OWNERS != owner) continue;
  const ${type} older = as_${type}(${result});
  const ${type} newer = ${value};
  const ${type} answer = ${combined};
  ${result} = as_${stored}(answer);
}
