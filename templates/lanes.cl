//$ The lanes of a vector.
//$if before
{
${before}
//$end
//$if unroll
#pragma unroll
//$end
//$if width
#pragma clang loop vectorize_width(${width}) unroll(disable)
//$end
for (${type} v = 0; v < ${lanes}; ++v) {
  ${indices}
  ${body}
  ${advance}
}
//$if before
}
//$end
