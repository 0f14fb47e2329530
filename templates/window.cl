//$ One work-item's block of outputs. On a GPU, all loops but the turns are unrolled, so the arrays are registers.
${totals}
${unroll}
for (${index} item = 0; item < ITEMS; ++item) {
  ${reset}
}
//$if turns
#pragma unroll 1
for (${index} turn = 0; turn < ${turns}; ++turn) {
${outer_taps}
//$end
${unroll}
for (${index} ${row} = 0; ${row} < PATCH_ROWS; ++${row}) {
  // Each row of the patch is loaded once.
  ${rows}
  ${each_word} {
    ${load}
  }
  // It goes into every window that covers it.
  ${unroll}
  for (${index} ${tap_down} = 0; ${tap_down} < TAPS_DOWN; ++${tap_down}) {
    const ${index} window_top = ${row} - ${tap_down} * DILATION_DOWN;
    const ${index} item = window_top / STEP_DOWN;
    if (window_top % STEP_DOWN != 0 || item >= ITEMS) continue;
    ${start_row}
    ${each_lane} {
      ${locate}
      #pragma unroll
      for (${index} ${tap_across} = 0; ${tap_across} < TAPS_ACROSS; ++${tap_across}) {
        const ${index} column = LEAD + v * STEP_ACROSS + ${tap_across} * DILATION_ACROSS;
        ${take}
      }
    }
    ${end_row}
  }
}
//$if turns
}
//$end
${unroll}
for (${index} item = 0; item < ITEMS; ++item) {
  ${finish}
}
