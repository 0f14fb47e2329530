//$ Copies a block into or out of local memory.
{  // Whole words of ${name}, then the elements around them.
  const uint count = rows * ${row_length};
  const uint head = min((${per_word} - ${name}_skew) % ${per_word}, count);
  const uint words = (count - head) / ${per_word};
  ${const}__global uint4* const far = (${const}__global uint4*)(${name}_block + head);
  __local uint4* const near = (__local uint4*)(${name}_tile + head);
  //$if output
  #pragma unroll
  for (uint turn = 0; turn < ${turns}; ++turn) {
    const uint word = turn * GROUP + worker;
    if (word < words) far[word] = near[word];
  }
  //$else
  uint4 held[${turns}];
  #pragma unroll
  for (uint turn = 0; turn < ${turns}; ++turn) {
    if (turn * GROUP + worker < words) held[turn] = far[turn * GROUP + worker];
  }
  #pragma unroll
  for (uint turn = 0; turn < ${turns}; ++turn) {
    if (turn * GROUP + worker < words) near[turn * GROUP + worker] = held[turn];
  }
  //$end
  for (uint edge = worker; edge < count - words * ${per_word}; edge += GROUP) {
    const uint at = edge < head ? edge : edge + words * ${per_word};
    //$if output
    ${name}_block[at] = ${name}_tile[at];
    //$else
    ${name}_tile[at] = ${name}_block[at];
    //$end
  }
}
