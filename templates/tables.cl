
// The result for every stored byte, computed on the host.
__constant uchar TABLES[TABLE_COUNT][256] __attribute__((aligned(4))) = {
  ${rows}
};
//$if local
__local uchar tables[TABLE_COUNT][256] __attribute__((aligned(4)));
for (uint word = worker; word < TABLE_COUNT * 64; word += GROUP) {
  ((__local uint*)tables)[word] = ((__constant uint*)TABLES)[word];
}
barrier(CLK_LOCAL_MEM_FENCE);
//$end
