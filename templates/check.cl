//$ Runs a region that only reports faults, on whatever grid the kernel has.

// Each index is checked once, apart from the work above.
//$if loops
for (${index} turn = 0; turn < CHECK_STEPS; ++turn) {
  const ${index} checked = (group * CHECK_STEPS + turn) * GROUP + worker;
//$else
const ${index} checked = group * GROUP + worker;
//$end
  if (checked < CHECK_COUNT) {
    ${body}
  }
//$if loops
}
//$end
