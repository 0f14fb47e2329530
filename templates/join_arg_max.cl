//$ Takes in another lane's best value and its step.
{
  const ${type} theirs = ${value};
  const ${step_type} their_step = ${step};
  //$if real
  const bool is_better = !(theirs <= ${best}) && ${best} == ${best};
  const bool is_worse = !(${best} <= theirs) && theirs == theirs;
  //$else
  const bool is_better = theirs > ${best};
  const bool is_worse = theirs < ${best};
  //$end
  if (is_better || (!is_worse && their_step < ${best_step})) {
    ${best} = theirs;
    ${best_step} = their_step;
  }
}
