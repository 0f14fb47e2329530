static inline uint ${name}(uint total, uint4 bytes) {
  uint words[4];
  vstore4(bytes, 0, words);
  #pragma unroll
  for (uint word = 0; word < 4; ++word) {
    #ifdef __NV_CL_C_VERSION
    asm("dp4a.${sign}32.${sign}32 %0, %1, %2, %0;" : "+r"(total) : "r"(words[word]), "r"(0x01010101));
    #else
    const ${type}4 lanes = as_${type}4(words[word]);
    total += lanes.x + lanes.y + lanes.z + lanes.w;
    #endif
  }
  return total;
}
