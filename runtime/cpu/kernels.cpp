#include "runtime/cpu/kernels.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include <vector>

#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "runtime/core/environment.h"
#include "runtime/cpu/product/microkernels.h"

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

bool has_avx512() {
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512vnni");
}
#elif defined(__aarch64__)
bool has_dot_products() {
#if defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__ARM_FEATURE_DOTPROD)
  return true;
#else
  return false;
#endif
}
#endif

/// The best comes last.
std::vector<Kernels> usable_kernels() {
  std::vector<Kernels> usable;
  const auto add = [&](const char* name, Kernels kernels, const product::ProductKernels& products,
                       const product::PackedKernels* packed = nullptr) {
    kernels.name = name;
    kernels.products = &products;
    kernels.packed = packed;
    usable.push_back(kernels);
  };
  add("scalar", scalar_kernels, product::scalar_products);
#if defined(__aarch64__)
  add("neon", neon_kernels, product::neon_products);
  if (has_dot_products()) add("neondot", neon_kernels, product::neon_products, &product::neon_dot_packed);
#elif defined(__x86_64__)
  if (has_avx2()) add("avx2", avx2_kernels, product::avx2_products, &product::avx2_packed);
  if (has_avx2() && has_avx512()) {
    add("avx512", avx2_kernels, product::avx512_products, &product::avx512_packed);
    usable.back().wide_offers = avx512_offers;
  }
#endif
  return usable;
}

}  // namespace

const Kernels& choose_kernels() {
  // It is never destroyed, as static objects may hold plans.
  static const std::vector<Kernels>& usable = *new std::vector(usable_kernels());
  const std::string forced = detail::environment("KILN_CPU_ISA");
  if (forced.empty()) return usable.back();
  std::vector<std::string_view> names;
  for (const Kernels& kernels : usable) {
    if (fold_name(forced) == kernels.name) return kernels;
    names.emplace_back(kernels.name);
  }
  refuse("KILN_CPU_ISA is \"{}\", but this processor runs only: {}", excerpt(forced), fmt::join(names, ", "));
}

}  // namespace kiln::cpu
