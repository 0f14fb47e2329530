//$ A line of a serial map that crosses the inside of its bounds.
//$if line_is_inside
if (${line_is_inside}) {
//$else
{
//$end
  const ${index} low = clamp((${index})${first}, begin, end);
  const ${index} high = clamp((${index})${end}, begin, end);
  for (${index} ${inner} = low; ${inner} < high; ++${inner}) {
    ${inside_step}
  }
  #pragma clang loop vectorize(disable) unroll(disable)
  for (${index} margin = begin; margin < end - (high - low); ++margin) {
    const ${index} ${inner} = margin < low ? margin : margin + (high - low);
    ${margin_step}
  }
  continue;
}
