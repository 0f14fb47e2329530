#include "runtime/opencl/compiler.h"

#include <algorithm>
#include <set>

#include "cache/digest.h"
#include "generator/emit/text.h"
#include "generator/fail.h"
#include "runtime/opencl/devices.h"

namespace kiln::opencl {
namespace {

// Without -w, some drivers print warnings about their own headers to standard error.
constexpr const char* build_options = "-cl-std=CL1.2 -w";

std::size_t kernel_count(const LaunchPlan& plan) {
  std::set<std::string_view> names;
  for (const Launch& launch : plan.launches) names.insert(launch.kernel);
  return names.size();
}

LoadedPlan bind(const LaunchPlan& plan, std::shared_ptr<const cl::Program> program) {
  LoadedPlan loaded{std::move(program), {}, static_cast<std::size_t>(plan.workspace_bytes)};
  for (const Launch& launch : plan.launches) loaded.kernels.emplace_back(*loaded.program, launch);
  return loaded;
}

/// Empty if the driver gives none. The program lists every device of its context.
std::string binary_of(const cl::Program& program, const cl::Device& device) {
  const std::vector<cl::Device> devices = info<CL_PROGRAM_DEVICES>(program);
  const cl::Program::Binaries binaries = program.getInfo<CL_PROGRAM_BINARIES>();
  for (std::size_t i = 0; i < std::min(devices.size(), binaries.size()); ++i) {
    if (devices[i]() == device()) return {binaries[i].begin(), binaries[i].end()};
  }
  return "";
}

}  // namespace

Compiler::Compiler(Session& session, const DeviceInfo& device, const RuntimeOptions& options)
    : session_(session),
      target_(target_of(session.device)),
      fingerprint_(
          fmt::format("{}; {}; {}; driver {}", device.name, device.platform, device.version, device.driver)),
      disk_(options) {}

std::string Compiler::plan_key(const Descriptor& descriptor, const detail::Tuning& tuning) const {
  const bool is_tuned = tuning.target || tuning.wish != Schedule{};
  const std::string variant =
      is_tuned ? to_string(tuning.wish) + " for " + tuning.target.value_or(target_).name : "";
  return cache::digest({descriptor.json(), fingerprint_, fmt::to_string(kernel_abi_version), variant});
}

bool Compiler::is_cached(const Descriptor& descriptor) {
  const std::optional<cache::PlanEntry> entry = disk_.find_plan(plan_key(descriptor, {}));
  return entry && (entry->blob_key.empty() || disk_.find_blob(entry->blob_key));
}

LoadedPlan Compiler::obtain(const Descriptor& descriptor, const detail::Tuning& tuning) {
  const std::string key = plan_key(descriptor, tuning);
  if (const std::optional<cache::PlanEntry> entry = disk_.find_plan(key)) {
    const std::optional<LaunchPlan> plan = parse_launch_plan(entry->plan);
    if (auto loaded = plan ? load(*plan, entry->blob_key) : std::nullopt) return std::move(*loaded);
  }

  for (Target target = tuning.target.value_or(target_); target.max_group > 0;) {
    const Generated generated = generate(descriptor, target, tuning.wish);
    const std::vector<Launch>& launches = generated.plan.launches;
    const std::string blob_key =
        launches.empty()
            ? ""
            : cache::digest({emit::without_comments(generated.source), build_options, fingerprint_});
    std::optional<LoadedPlan> loaded = load(generated.plan, blob_key);
    if (!loaded) loaded = compile(generated, blob_key);
    if (loaded) {
      disk_.put_plan({key, descriptor.json(), fingerprint_, to_json(generated.plan), blob_key});
      return std::move(*loaded);
    }
    target.max_group = std::ranges::max_element(launches, {}, &Launch::group_size)->group_size / 2;
  }
  fail(ErrorCode::device, "{} has too few resources to run this {} with any group size", target_.name,
       descriptor.type());
}

std::optional<LoadedPlan> Compiler::load(const LaunchPlan& plan, const std::string& blob_key) {
  if (plan.launches.empty()) return LoadedPlan{};
  const Program program = load_program(blob_key);
  if (!program) return std::nullopt;
  try {
    LoadedPlan loaded = bind(plan, program);
    session_.counters.cache_hits += kernel_count(plan);
    return loaded;
  } catch (const Error&) {
    return std::nullopt;
  }
}

Compiler::Program Compiler::load_program(const std::string& blob_key) {
  {
    const std::lock_guard lock(mutex_);
    const auto found = programs_.find(blob_key);
    if (Program program = found == programs_.end() ? nullptr : found->second.lock()) return program;
  }
  const std::optional<std::string> binary = disk_.find_blob(blob_key);
  if (!binary) return nullptr;
  cl_int status = CL_SUCCESS;
  const std::vector<cl::Device> devices{session_.device};
  const cl::Program::Binaries binaries{std::vector<unsigned char>(binary->begin(), binary->end())};
  auto program = std::make_shared<const cl::Program>(session_.context, devices, binaries, nullptr, &status);
  if (status != CL_SUCCESS || program->build(devices, build_options) != CL_SUCCESS) return nullptr;
  remember(blob_key, program);
  return program;
}

std::optional<LoadedPlan> Compiler::compile(const Generated& generated, const std::string& blob_key) {
  const auto program = std::make_shared<const cl::Program>(
      create<cl::Program>("create a program", session_.context, generated.source, false));
  const cl_int built = program->build(std::vector{session_.device}, build_options);
  if (built == CL_BUILD_PROGRAM_FAILURE) {
    fail(ErrorCode::device, "{} could not compile a kernel:\n{}", target_.name,
         program->getBuildInfo<CL_PROGRAM_BUILD_LOG>(session_.device));
  }
  require(built, "compile a kernel");

  // Drivers leave part of compiling to the first launch, and a binary taken earlier lacks that part.
  // The launch also shows whether the kernel's registers allow its group size.
  LoadedPlan loaded = bind(generated.plan, program);
  for (BoundKernel& kernel : loaded.kernels) {
    const cl_int status = kernel.dry_launch(session_.side_queue);
    if (status == CL_OUT_OF_RESOURCES || status == CL_INVALID_WORK_GROUP_SIZE) return std::nullopt;
    require(status, "launch a new kernel");
  }
  session_.counters.compiled += kernel_count(generated.plan);
  if (disk_.takes_writes()) {
    if (const std::string binary = binary_of(*program, session_.device); !binary.empty())
      disk_.put_blob(blob_key, binary);
  }
  remember(blob_key, program);
  return loaded;
}

void Compiler::remember(const std::string& blob_key, const Program& program) {
  const std::lock_guard lock(mutex_);
  std::erase_if(programs_, [](const auto& entry) { return entry.second.expired(); });
  programs_[blob_key] = program;
}

}  // namespace kiln::opencl
