//$ One output's steps in one turn.
#pragma unroll
for (uint row = 0; row < ${rows}; ++row) {
  const ${index} step = turn * ${rows} + row;
  ${locate}
  ${body}
}
