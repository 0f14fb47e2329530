#include "runtime/opencl/launch_contents.h"

#include <algorithm>
#include <set>

#include "generator/descriptor/binder.h"
#include "generator/generate.h"

namespace kiln::opencl {
namespace {

std::set<std::pair<ir::Role, int>> tensors_of(const Launch& launch) {
  std::set<std::pair<ir::Role, int>> tensors;
  for (const BufferArgument& buffer : launch.buffers) tensors.emplace(buffer.role, buffer.position);
  return tensors;
}

}  // namespace

std::vector<detail::LaunchContent> launch_contents(const Descriptor& descriptor, const detail::Tuning& tuning,
                                                   const std::vector<BoundKernel>& kernels,
                                                   detail::SizeList sizes) {
  const Generated generated = generate(descriptor, tuning.target.value(), tuning.hint, tuning.by_part);
  const bool is_same_plan = std::ranges::equal(
      kernels, generated.plan.launches, {},
      [](const BoundKernel& kernel) { return tensors_of(kernel.launch()); }, tensors_of);
  const Bindings bindings{anonymous_names(), sizes};
  std::vector<detail::LaunchContent> contents;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const Launch& launch = kernels[i].launch();
    if (launch.groups.at(bindings) <= 0) continue;
    if (is_same_plan) {
      contents.push_back(
          {generated.plan.launches[i].kernel, ir::measure_work(generated.regions[i], bindings)});
    } else {
      contents.push_back({launch.kernel});
    }
  }
  return contents;
}

}  // namespace kiln::opencl
