//$ A work-item's share of a rectangle of slots.
${unroll_outer}
for (uint outer = 0; outer < ${outer}; ++outer) {
  const uint more_${trailing} = ${more_trailing};
  const uint ${trailing} = ${first_trailing} + more_${trailing};
  //$if inner
  ${unroll_inner}
  for (uint inner = 0; inner < ${inner}; ++inner) {
    const uint item = outer * ${inner} + inner;
  //$else
    const uint item = outer;
  //$end
    const uint more_${leading} = ${more_leading};
    const uint ${leading} = ${first_leading} + more_${leading};
    ${body}
  //$if inner
  }
  //$end
}
