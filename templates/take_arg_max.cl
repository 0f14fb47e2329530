//$ Steps rise, so a tie stays with the earlier one, and so does a NaN.
//$if real
if (!(${value} <= ${best}) && ${best} == ${best}) {
//$else
if (${value} > ${best}) {
//$end
  ${best} = ${value};
  ${best_step} = ${step};
}
