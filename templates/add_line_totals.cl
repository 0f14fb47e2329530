for (uint line = worker; line < ${size}; line += GROUP) {
  uint total = ${name}_totals[line];
  #pragma unroll
  for (uint deep = 0; deep < TILE_DEPTH; deep += 16) {
    total = ${add_bytes}(total, *(const __local uint4*)${place}(${name}_tiles + buffer, line, deep));
  }
  ${name}_totals[line] = total;
}
