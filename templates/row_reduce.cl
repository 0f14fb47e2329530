//$ For input that is contiguous along the reduction. LANES neighbours share an output.
const uint lane = worker % LANES;
const ${index} wanted = group * PER_GROUP + worker / LANES;
const ${index} output = ${output};
${locate_output}
${vector_type} running = ${identity};
#pragma unroll ${unroll}
for (${index} turn = 0; turn < TURNS; ++turn) {
  const ${index} step = ${step};
  ${locate_step}
  //$if vectors
  const ${index} head = -((size_t)&${source}[${line}] / sizeof(*${source})) % VECTOR;
  const ${index} ${inner} = head + min(vector, (${extent} - head) / VECTOR - 1) * VECTOR;
  //$else
  const ${index} ${inner} = vector;
  //$end
  ${take_vector}
}
${type} best = ${across_lanes};
//$if vectors

// The aligned vectors may leave out a few elements at each end of a line.
//$if lines_are_whole
if ((size_t)${source} / sizeof(*${source}) % VECTOR != 0) {
//$end
  for (${index} edge = ${first_edge}; edge < EDGES; edge += ${edge_spacing}) {
    ${locate_edge}
    const ${index} ${inner} = nearness < VECTOR ? nearness : ${extent} - 2 * VECTOR + nearness;
    ${take_scalar}
  }
//$if lines_are_whole
}
//$end
//$end

${combine}
//$if stores
if (${stores}) ${store}
//$else
${store}
//$end
