//$ The totals of a factor's bytes. A work-item keeps to its own lines until the sums are done.
for (uint line = worker; line < ${size}; line += GROUP) ${name}_totals[line] = 0;
