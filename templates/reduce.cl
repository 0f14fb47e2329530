//$ For any body with reductions: sweeps over the reducing loops, and between them the work done once an output.
//$if serial
const ${index} end = min((group + 1) * PER_GROUP, OUTPUTS);
for (${index} output = group * PER_GROUP; output < end; ++output) {
//$else
//$if along_rows
const uint lane = worker % LANES;
const ${index} wanted = group * PER_GROUP + worker / LANES;
//$else
const uint lane = worker / PER_GROUP;
const ${index} wanted = group * PER_GROUP + worker % PER_GROUP;
//$end
const ${index} output = ${output};
//$end
  ${locate}
  //$if extent
  //$if moves_back
  const ${index} start = min(vector * VECTOR, ${extent} - VECTOR);
  const uint from = vector * VECTOR - start;
  //$else
  const ${index} start = vector * VECTOR;
  const uint count = min(${extent} - start, (${index})VECTOR);
  //$end
  //$end
  ${body}
//$if serial
}
//$end
