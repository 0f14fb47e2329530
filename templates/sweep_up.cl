//$ What a map's aligned vectors leave.
for (${index} slot = ${done}group * GROUP + worker; slot < ${slots}; slot += ${grid}) {
  ${body}
}
