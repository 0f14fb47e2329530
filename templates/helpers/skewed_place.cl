static inline ${pointer} ${name}(${pointer} from, uint across, uint deep) {
  //$if skew
  // The gaps put the lines that neighbours store to into different banks.
  return from + (deep * ${side} + deep / ${run} * ${skew} + across);
  //$else
  return from + (deep * ${side} + across);
  //$end
}
