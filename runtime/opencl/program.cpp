#include "runtime/opencl/program.h"

#include <set>
#include <sstream>

#include "generator/base/fail.h"
#include "generator/kernel_names.h"
#include "runtime/caching/binary_container.h"
#include "runtime/opencl/device_target.h"
#include "runtime/opencl/side_by_side.h"
#include "runtime/process/cores.h"

namespace kiln::opencl {

std::string build_options(const Session& session, const Features& features) {
  const auto is_used = [&](Feature feature) {
    return features.contains(feature) && session.target.has(feature);
  };
  const bool needs_newer =
      !session.target.takes_ptx && (is_used(Feature::sub_groups) || is_used(Feature::dot_products));
  // Without -w, some drivers print warnings about their own headers to standard error.
  return fmt::format("-cl-std={} -w", needs_newer ? newest_language(session.device) : portable_language);
}

cl::Program part_from_binary(const Session& session, std::string_view binary) {
  cl_device_id device = session.device();
  const std::size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  cl_int status = CL_SUCCESS;
  cl::Program program(
      clCreateProgramWithBinary(session.context(), 1, &device, &size, &bytes, nullptr, &status));
  require(status, "load a binary");
  require(clBuildProgram(program(), 1, &device, build_options(session).c_str(), nullptr, nullptr),
          "load a binary");
  return program;
}

Program::Program(std::vector<cl::Program> parts) : parts_(std::move(parts)) {
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    std::istringstream names(info<CL_PROGRAM_KERNEL_NAMES>(parts_[part]));
    for (std::string name; std::getline(names, name, ';');)
      places_.emplace(number_and_tag(name), Place{part, name});
  }
}

bool Program::holds(const Launch& launch) const {
  return places_.contains(number_and_tag(launch.kernel));
}

BoundKernel Program::bind(Launch launch) const {
  const auto found = places_.find(number_and_tag(launch.kernel));
  // The driver says whether a kernel that it has not listed is missing.
  if (found == places_.end()) return {parts_.front(), std::move(launch)};
  launch.kernel = found->second.name;
  return {parts_[found->second.part], std::move(launch)};
}

cl::Program program_from_source(const Session& session, const std::string& source, const Features& features) {
  auto program = create<cl::Program>("create a program", session.context, source, false);
  const cl_int built = program.build(std::vector{session.device}, build_options(session, features).c_str());
  if (built == CL_BUILD_PROGRAM_FAILURE) {
    fail(ErrorCode::device, "{} could not compile a kernel:\n{}", info<CL_DEVICE_NAME>(session.device),
         program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(session.device));
  }
  require(built, "compile a kernel");
  return program;
}

Program program_from_binary(const Session& session, std::string_view binary) {
  const std::vector<std::string_view> binaries = detail::split_binaries(binary);
  std::vector<cl::Program> parts(binaries.size());
  // Some drivers compile as they load, as NVIDIA's does where it is given PTX.
  run_side_by_side(parts.size(), parts.size() > 1 ? available_cores() : 1,
                   [&](std::size_t part) { parts[part] = part_from_binary(session, binaries[part]); });
  return Program(std::move(parts));
}

std::string binary_of(const Session& session, const cl::Program& program) {
  // The program lists every device of its context.
  const std::vector<cl::Device> devices = program.getInfo<CL_PROGRAM_DEVICES>();
  cl_int status = CL_SUCCESS;
  const cl::Program::Binaries binaries = program.getInfo<CL_PROGRAM_BINARIES>(&status);
  for (std::size_t i = 0; status == CL_SUCCESS && i < std::min(devices.size(), binaries.size()); ++i) {
    if (devices[i]() == session.device()) return {binaries[i].begin(), binaries[i].end()};
  }
  return "";
}

LoadedPlan bind_plan(const LaunchPlan& plan, std::shared_ptr<const Program> program) {
  LoadedPlan loaded{std::move(program), {}, plan.workspace_bytes};
  loaded.kernels.reserve(plan.launches.size());
  for (const Launch& launch : plan.launches) loaded.kernels.push_back(loaded.program->bind(launch));
  return loaded;
}

std::vector<std::size_t> distinct_launches(const LaunchPlan& plan) {
  // A driver may have other code for another size of grid.
  std::set<std::pair<std::string_view, std::int64_t>> seen;
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < plan.launches.size(); ++i) {
    const Launch& launch = plan.launches[i];
    if (seen.emplace(launch.kernel, launch.groups.is_fixed() ? launch.groups.number() : -1).second)
      positions.push_back(i);
  }
  return positions;
}

bool dry_run(const Session& session, const cl::CommandQueue& queue,
             const std::vector<BoundKernel*>& kernels) {
  if (!session.takes_dry_launches) return true;
  cl_int status = CL_SUCCESS;
  for (auto kernel = kernels.begin(); kernel != kernels.end() && status == CL_SUCCESS; ++kernel)
    status = (*kernel)->dry_launch(queue);
  const cl_int finished = queue.finish();
  if (status == CL_SUCCESS) status = finished;
  if (status == CL_OUT_OF_RESOURCES || status == CL_INVALID_WORK_GROUP_SIZE) return false;
  require(status, "launch a new kernel");
  return true;
}

std::size_t kernel_count(const LaunchPlan& plan) {
  std::set<std::string_view> names;
  for (const Launch& launch : plan.launches) names.insert(launch.kernel);
  return names.size();
}

}  // namespace kiln::opencl
