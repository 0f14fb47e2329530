#include "runtime/cpu/kernels.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <vector>

#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "runtime/core/environment.h"

namespace kiln::cpu {
namespace {

#if defined(__x86_64__)
/// With FMA and F16C, which come with it on every real processor, but not on every virtual one.
bool has_avx2() {
  unsigned unused = 0;
  unsigned features = 0;
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __get_cpuid(1, &unused, &unused, &features, &unused) != 0 && (features & bit_F16C) != 0;
}
#endif

}  // namespace

const Kernels& choose_kernels() {
  std::vector<const Kernels*> usable{&scalar_kernels};
#if defined(__aarch64__)
  usable.push_back(&neon_kernels);
#elif defined(__x86_64__)
  if (has_avx2()) usable.push_back(&avx2_kernels);
#endif
  const std::string forced = detail::environment("KILN_CPU_ISA");
  if (forced.empty()) return *usable.back();
  std::vector<std::string_view> names;
  for (const Kernels* kernels : usable) {
    if (fold_name(forced) == kernels->name) return *kernels;
    names.emplace_back(kernels->name);
  }
  refuse("KILN_CPU_ISA is \"{}\", but this processor runs only: {}", excerpt(forced), fmt::join(names, ", "));
}

}  // namespace kiln::cpu
