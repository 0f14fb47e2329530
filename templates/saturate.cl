//$ Not convert_T_sat, which some drivers get wrong at the ends of the range and for NaN.
static inline ${type} ${name}(float value) {
  if (value >= ${beyond}) return ${highest};
  return value > ${bottom} ? (${type})value : value == value ? ${lowest} : 0;
}
