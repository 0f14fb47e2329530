// Tests the C API from C, on the device that KILN_DEVICE names.
#include "check.h"

int main(void) {
  CHECK(is_text(kiln_version(), KILN_VERSION));
  CHECK(is_text(kiln_last_error(), ""));
  test_descriptors();
  test_options();

  kiln_options* options;
  kiln_runtime* runtime;
  OK(kiln_options_create(&options));
  OK(kiln_options_set(options, "use_disk_cache", "false"));
  OK(kiln_runtime_create(options, &runtime));
  kiln_options_release(options);
  test_launches(runtime);
  test_failures(runtime);
  test_models(runtime);
#ifdef KILN_HAS_OPENCL
  if (!is_text(kiln_runtime_device(runtime)->id, "cpu")) test_opencl(runtime);
#endif
  kiln_runtime_release(runtime);
  return 0;
}
