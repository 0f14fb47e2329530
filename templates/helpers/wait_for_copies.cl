// Ends a batch of copies, and waits for all but the latest ${pending}.
static inline void ${name}(void) {
  #ifdef __NV_CL_C_VERSION
  asm volatile("cp.async.commit_group; cp.async.wait_group ${pending};" ::: "memory");
  #endif
}
