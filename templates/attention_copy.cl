//$ Starts to copy a tile of keys or values into local memory, with zeros past its ends.
#pragma unroll
for (uint turn = 0; turn < TILE_KEYS * ${width} / 8 / GROUP; ++turn) {
  const uint line = (turn * GROUP + worker) / (${width} / 8);
  const uint place = (turn * GROUP + worker) % (${width} / 8) * 8;
  const bool exists = (KEYS % TILE_KEYS == 0 || ${first} + line < KEYS) && place < ${size};
  const ${index} key = KEYS % TILE_KEYS == 0 ? ${first} + line : min((${index})${first} + line, KEYS - 1);
  const ${index} past = key;
  const ${index} fresh = key - PAST;
  const uint ${along} = place < ${size} ? place : 0;
  const __global ushort* source = ${source};
  if (aligned) ${copy}(&${tile}[line][place], source, exists);
  else vstore8(exists ? vload8(0, source) : (ushort8)(0), 0, &${tile}[line][place]);
}
