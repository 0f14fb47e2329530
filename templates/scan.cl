//$if together
//$ A group takes a line run by run. Each work-item has a few neighbours of a run, whose totals meet in local memory.
__local ${type} totals[GROUP];
const ${index} inner = group % INNER;
const ${index} outer = group / INNER;
${type} carried = ${identity};
for (${index} first = 0; first < LENGTH; first += GROUP * ITEMS) {
  ${type} own[ITEMS], so_far = ${identity}, next;
  for (uint item = 0; item < ITEMS; ++item) {
    const ${index} element = first + worker * ITEMS + item;
    next = element < LENGTH ? ${x} : ${identity};
    own[item] = so_far = ${combined};
  }
  totals[worker] = so_far;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint gap = 1; gap < GROUP; gap *= 2) {
    next = worker >= gap ? totals[worker - gap] : ${identity};
    barrier(CLK_LOCAL_MEM_FENCE);
    totals[worker] = so_far = ${combined};
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  so_far = carried;
  next = totals[GROUP - 1];
  carried = ${combined};
  next = worker > 0 ? totals[worker - 1] : ${identity};
  so_far = ${combined};
  for (uint item = 0; item < ITEMS; ++item) {
    const ${index} element = first + worker * ITEMS + item;
    next = own[item];
    const ${type} answer = ${combined};
    if (element < LENGTH) ${result} = as_${stored}(answer);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}
//$else
const ${index} line = group * GROUP + worker;
const ${index} inner = line % INNER;
const ${index} outer = line / INNER;
${type} so_far = ${identity};
for (${index} element = 0; element < LENGTH && outer < OUTER; ++element) {
  const ${type} next = ${x};
  so_far = ${combined};
  ${result} = as_${stored}(so_far);
}
//$end
