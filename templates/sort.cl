//$ A group merges a line's runs in pairs. Each element finds its rank in the other run, and a run keeps only as many as are wanted.
const ${index} inner = group % INNER;
const ${index} outer = group / INNER;
const uint length = LENGTH;
const uint wanted = ${wanted};
const uint half_of_result = 0;
const uint element = 0;
__global uint* const places = &${result};
// The halves take turns, and the last turn must write the first.
uint from = (32 - clz(length - 1)) % 2 * length;
for (uint place = worker; place < length; place += GROUP) places[from + place] = place;
barrier(CLK_GLOBAL_MEM_FENCE);
for (uint width = 1; width < length; width *= 2) {
  const uint kept = min(width, wanted);
  for (uint slot = worker; slot < ((length - 1) / width + 1) * kept; slot += GROUP) {
    const uint run = slot / kept;
    const uint rank = slot % kept;
    const uint other = (run ^ 1) * width;
    if (run * width + rank >= length) continue;
    const uint own = places[from + run * width + rank];
    uint element = own;
    const ${key_type} own_key = ${key};
    uint low = 0, high = other < length ? min(kept, length - other) : 0;
    while (low < high) {
      const uint middle = (low + high) / 2;
      element = places[from + other + middle];
      const ${key_type} key = ${key};
      const bool is_before = key < own_key || (key == own_key && element < own);
      low = is_before ? middle + 1 : low;
      high = is_before ? high : middle;
    }
    if (rank + low < wanted) places[length - from + (run & ~1u) * width + rank + low] = own;
  }
  from = length - from;
  barrier(CLK_GLOBAL_MEM_FENCE);
}
