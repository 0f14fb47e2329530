//$ A block's copy starts as far into a word as the block itself does, so whole words line up.
${const}__global ${element}* const ${name}_block = &${name}[${start}];
const uint ${name}_skew = (size_t)${name}_block / sizeof(${element}) % ${per_word};
__local ${element}* const ${name}_tile = (__local ${element}*)${name}_words + ${name}_skew;
