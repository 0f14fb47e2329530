// The aligned vectors leave out a few elements at each end of a line.
//$if shared
for (${index} edge = lane; edge < ${edges}; edge += LANES) {
//$else
for (${index} edge = 0; edge < ${edges}; ++edge) {
//$end
  ${locate}
  const ${index} head = -${line} % VECTOR;
  const ${index} whole = ${extent} < 2 * VECTOR ? 0 : (${extent} - head) / VECTOR;
  const ${index} ${inner} = nearness < head ? nearness : nearness + whole * VECTOR;
  if (${inner} < ${extent}) {
    ${body}
  }
}
