//$ The vectors of rows in a tile, one at a time.
for (${index} slot = worker; slot < SLOTS; slot += GROUP) {
  ${locate}
  if (wanted * VECTOR < rows) {
    ${body}
  }
}
