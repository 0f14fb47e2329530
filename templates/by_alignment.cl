//$ Offsets arrive at launch, so one binary holds both paths behind a uniform branch.
if (aligned) {
  ${aligned}
} else {
  ${unaligned}
}
