//$ One row times matrices, each of which is read once.
const uint lane = worker % LANES;
const ${index} first_output = (group * PER_GROUP + worker / LANES) * ITEMS;
${preludes}
${sums}
${sweep}
${join}
if (lane < ITEMS && first_output + lane < OUTPUTS) {
  const ${index} output = first_output + lane;
  ${locate}
  ${results}
  ${epilogue}
}
