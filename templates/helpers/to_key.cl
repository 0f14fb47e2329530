// Turns a float's bits into an integer that sorts as the float does. Taking off the count of
// negative NaNs wraps them around to the top, beside the positive ones.
static inline ${key} ${name}(${stored} value) {
  //$if shift
  const ${word} bits = (${word})value << ${shift};
  //$else
  const ${word} bits = value;
  //$end
  const ${word} flip = as_${word}(as_${key}(bits) >> ${top_bit}) & ${magnitude};
  const ${word} key = (bits ^ flip) - ${nan_count};
  return as_${key}(key);
}
