//$ Which piece a column falls in, when the pieces differ in width.
//$if step
const uint piece = min(${column} / ${step}, (${index})(${pieces} - 1));
//$else
uint piece __attribute__((unused)) = 0;
#pragma unroll
//$if scan
for (uint later = 1; later < ${pieces}; ++later) piece += ${column} >= ${later_start};
//$else
for (uint jump = ${first_jump}; jump > 0; jump /= 2) {
  const uint later = min(piece + jump, ${pieces} - 1u);
  if (${column} >= ${later_start}) piece = later;
}
//$end
//$end
const ${index} place = ${column} - ${start};
