//$ A word of levels times a vector of the row. Their block's scale is applied once, to the sum.
{
  ${block}
  //$if signed
  const ${word_type} word = ${word} ^ 0x80808080u;
  const float zero = ${zero_point} + 128;
  //$else
  const ${word_type} word = ${word};
  const float zero = ${zero_point};
  //$end
  float part = 0;
  #pragma unroll
  for (uint v = 0; v < VECTOR; ++v) {
    // Converting is slow, so a level stays where it lies and gets the exponent that makes its last bit 1.
    const uint place = v * ${bits} % 16;
    const uint pair = ((const uint*)&word)[v * ${bits} / 32] >> (v * ${bits} % 32 - place);
    const uint exponent = (150 - place) << 23;
    const float raised = as_float(${masked_into}(pair, ((1u << ${bits}) - 1) << place, exponent));
    part = ${multiply_add}(${row}[v], raised - (as_float(exponent) + zero), part);
  }
  if (counts) ${total} = ${multiply_add}(part, ${scale}, ${total});
}
