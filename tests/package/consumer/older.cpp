// The C API from a project that keeps to an older C++.
#include <cstdio>

#include <kiln/kiln_c.h>

int main() {
  std::printf("%s %ld\n", kiln_version(), __cplusplus);
}
