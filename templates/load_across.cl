//$ One lane's elements for all the items of a transposing map, which lie side by side.
${element} run[ITEMS];
${unpack}
#pragma unroll
for (uint each = 0; each < ITEMS; ++each) ${target} = ${value};
