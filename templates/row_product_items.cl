//$ The outputs that share a vector of the row.
#pragma unroll
for (uint item = 0; item < ITEMS; ++item) {
  const ${index} output = OUTPUTS % (PER_GROUP * ITEMS) == 0 ? first_output + item : min(first_output + item, OUTPUTS - 1);
  ${locate}
  ${terms}
}
