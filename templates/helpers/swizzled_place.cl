// The words of a line change places, so that eight lines in a row lie in different banks.
// The steps must have no bit in common with those that led to `from`.
static inline ${pointer} ${name}(${pointer} from, uint across, uint deep) {
  const uint word = ${along} / ${lanes} % ${words} ^ ${line} / ${lines} % ${words};
  return (${pointer})((size_t)from ^ word * 16) + (${line} * ${width} + (${along} & ~((${words} - 1) * ${lanes})));
}
