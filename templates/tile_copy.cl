//$ Copies a block into or out of local memory.
{  // Whole words of ${name}, then the elements around them.
  const uint count = rows * ${row_length};
  const uint head = min((${per_word} - ${name}_skew) % ${per_word}, count);
  const uint words = (count - head) / ${per_word};
  ${const}__global uint4* const global_words = (${const}__global uint4*)(${name}_block + head);
  __local uint4* const local_words = (__local uint4*)(${name}_tile + head);
  //$if output
  #pragma unroll ${unroll}
  for (uint turn = 0; turn < ${turns}; ++turn) {
    const uint word = turn * GROUP + worker;
    //$if stream
    if (word < words) ${stream}(&global_words[word], local_words[word]);
    //$else
    if (word < words) global_words[word] = local_words[word];
    //$end
  }
  //$else
  uint4 held[${turns}];
  #pragma unroll
  for (uint turn = 0; turn < ${turns}; ++turn) {
    if (turn * GROUP + worker < words) held[turn] = global_words[turn * GROUP + worker];
  }
  #pragma unroll
  for (uint turn = 0; turn < ${turns}; ++turn) {
    if (turn * GROUP + worker < words) local_words[turn * GROUP + worker] = held[turn];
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
