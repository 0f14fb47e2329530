//$ Several items of one work-item.
//$if places
// All loads start before the first store, so that several are in flight.
${places}
#pragma unroll
for (uint item = 0; item < ${items}; ++item) {
  ${fetch}
}
//$end
#pragma unroll
for (uint item = 0; item < ${items}; ++item) {
  ${finish}
}
