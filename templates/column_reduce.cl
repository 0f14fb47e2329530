//$ For input that is contiguous across outputs. Neighbours take neighbouring vectors of outputs,
//$ and LANES work-items, PER_GROUP apart, share each.
const uint lane = worker / PER_GROUP;
const ${index} wanted = group * PER_GROUP + worker % PER_GROUP;
const ${index} output = ${output};
${locate_output}
${vector_start}
${vector_type} best = ${identity};
${sweep}

${combine}
//$if stores
if (${stores}) ${store}
//$else
${store}
//$end
