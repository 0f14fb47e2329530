#include "runtime/cpu/kernels.h"

#include <cstdlib>
#include <vector>

#include "generator/descriptor/names.h"
#include "generator/fail.h"

namespace kiln::cpu {

const Kernels& choose_kernels() {
  std::vector<const Kernels*> usable{&scalar_kernels};
#if defined(__aarch64__)
  usable.push_back(&neon_kernels);
#elif defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) usable.push_back(&avx2_kernels);
#endif
  const char* forced = std::getenv("KILN_CPU_ISA");
  if (forced == nullptr || *forced == '\0') return *usable.back();
  std::vector<std::string_view> names;
  for (const Kernels* kernels : usable) {
    if (fold_name(forced) == kernels->name) return *kernels;
    names.emplace_back(kernels->name);
  }
  refuse("KILN_CPU_ISA is \"{}\", but this processor runs only: {}", excerpt(forced), fmt::join(names, ", "));
}

}  // namespace kiln::cpu
