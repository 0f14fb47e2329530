//$ A group takes a list. Each box that is still kept at its turn strikes out the later ones that it overlaps.
const ${index} list = group;
for (${index} box = worker; box < BOXES; box += GROUP) ${result} = ${is_candidate};
barrier(CLK_GLOBAL_MEM_FENCE);
${index} turn = 0;
for (long left_to_keep = ${limit}; turn < BOXES && left_to_keep > 0; ++turn) {
  ${index} box = turn;
  if (${result}) {
    --left_to_keep;
    const float4 kept = (float4)(${top}, ${left}, ${bottom}, ${right});
    for (box += 1 + worker; box < BOXES; box += GROUP) {
      const float4 later = (float4)(${top}, ${left}, ${bottom}, ${right});
      const float2 sides = fmin(kept.hi, later.hi) - fmax(kept.lo, later.lo);
      const float shared = sides.x * sides.y;
      const float both = (kept.z - kept.x) * (kept.w - kept.y) + (later.z - later.x) * (later.w - later.y) - shared;
      if (sides.x > 0 && sides.y > 0 && ${quotient}(shared, both) > ${threshold}) ${result} = 0;
    }
  }
  barrier(CLK_GLOBAL_MEM_FENCE);
}
for (${index} box = turn + worker; box < BOXES; box += GROUP) ${result} = 0;
