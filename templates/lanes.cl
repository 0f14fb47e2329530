//$ The lanes of a vector in a general region.
//$if unroll
#pragma unroll
//$end
for (uint v = 0; v < ${lanes}; ++v) {
  const ${index} ${inner} = start + v;
  ${body}
}
