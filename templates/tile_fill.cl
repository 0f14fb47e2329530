//$ The fill of ir::FillAndMarks.
{  // Nearly all of the output is one value: fill with that, and mark the rest below.
  ${evaluate}
  for (uint word = worker; word < ${words}; word += GROUP) ${name}_words[word] = as_uint4(${word});
}
