//$ A small region in the groups from `first` on, which the kernel has for it alone.
if (group >= ${first} && (group - ${first}) * GROUP + worker < ${count}) {
  const ${index} ridden = (group - ${first}) * GROUP + worker;
  ${body}
}
