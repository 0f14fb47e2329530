//$ A vector of weights times the row's.
{
  float part = ${total};
  ${weights}
  if (counts) ${total} = part;
}
