//$ One work-item reduces a whole short row.
${type} best = ${identity};
for (uint step = 0; step < STEPS; ++step) {
  ${step}
}
${store}
