//$ A subscript that is known only at run time would move the totals out of their registers.
float ${name} = ${totals}[0];
#pragma unroll
for (uint item = 1; item < ITEMS; ++item) ${name} = lane == item ? ${totals}[item] : ${name};
