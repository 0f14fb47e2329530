//$ The map for lines of any length at any address.
// Vectors are aligned to the output. One that hangs over an end of its line moves inside,
// and stores only the lanes that are its own.
for (${index} slot = group * GROUP + worker; slot < RAGGED_SLOTS; slot += get_global_size(0)) {
  ${locate}
  const ${index} skew = (size_t)&${target}[${line}] / sizeof(*${target}) % VECTOR;
  const ${index} begin = max(vector * VECTOR, skew) - skew;
  const ${index} ${inner} = min(begin, ${extent} - VECTOR);
  const uint from = begin - ${inner};
  const uint to = min((vector + 1) * VECTOR - skew, ${extent}) - ${inner};
  ${evaluate}
  ${store}
}
