//$ For any body without reductions. A work-item takes ITEMS vectors.
//$if batched
//$if is_quick
bool is_quick;
{
  const uint item = ITEMS - 1;
  ${locate}
  is_quick = ${is_quick};
}
if (is_quick) {
//$end
  // All loads start before the first store, so that several are in flight.
  ${places}
  //$if across
  {
    const uint item = 0;
    ${locate}
    ${across}
  }
  //$end
  #pragma unroll
  for (uint item = 0; item < ITEMS; ++item) {
    ${locate}
    ${compute}
  }
  #pragma unroll
  for (uint item = 0; item < ITEMS; ++item) {
    ${locate}
    ${stores}
  }
//$if is_quick
} else {
  #pragma unroll 1
//$end
//$end
//$if plain
  for (uint item = 0; item < ITEMS; ++item) {
    ${locate}
    ${plainly}
  }
//$end
//$if batched
//$if is_quick
}
//$end
//$end
