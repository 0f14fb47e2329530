//$ For CPUs. A work-item takes the same share of every piece, so that the pieces of a row meet in its cache.
//$if pieces
//$if unroll_pieces
#pragma unroll
//$end
for (uint piece = 0; piece < ${pieces}; ++piece) {
//$end
  ${per_piece}
  const ${index} last_unit = min((group + 1) * ${share}, ${units});
  for (${index} unit = group * ${share}; unit < last_unit; ++unit) {
    ${locate}
    //$if segments
    const ${index} begin = segment * SEGMENT;
    const ${index} end = segment + 1 < ${segments} ? begin + SEGMENT : ${extent};
    //$else
    const ${index} begin = 0;
    const ${index} end = ${extent};
    //$end
    ${with_inside}
    ${index} start = begin;
    //$if vector_step
    for (; start + VECTOR <= end; start += VECTOR) {
      ${vector_step}
    }
    //$end
    //$if scalar_step
    for (${index} ${inner} = start; ${inner} < end; ++${inner}) {
      ${scalar_step}
    }
    //$end
  }
//$if pieces
}
//$end
