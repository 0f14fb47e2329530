// Stores the lanes in [from, to), in one access where that is possible.
static inline void ${name}(__global ${element}* target, ${word} value, uint from, uint to) {
  if (from == 0 && to == ${lanes} && (size_t)target % sizeof(value) == 0) {
    *(__global ${word}*)target = value;
    return;
  }
  ${element} lanes[${lanes}];
  vstore${lanes}(as_${element}${lanes}(value), 0, lanes);
  #pragma unroll
  for (uint lane = 0; lane < ${lanes}; ++lane) {
    if (lane >= from && lane < to) target[lane] = lanes[lane];
  }
}
