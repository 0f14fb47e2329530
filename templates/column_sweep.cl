//$ One lane's share of a column.
#pragma unroll ${unroll}
for (${index} turn = 0; turn < TURNS; ++turn) {
  const ${index} step = ${step};
  ${locate_step}
  ${take}
}
