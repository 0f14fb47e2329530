//$ Runs a region that only reports faults, on whatever grid the kernel has.

// Each index is checked once, apart from the work above.
for (${index} turn = 0; turn < ${turns}; ++turn) {
  const ${index} checked = (group * ${turns} + turn) * GROUP + worker;
  if (checked < ${count}) {
    ${body}
  }
}
