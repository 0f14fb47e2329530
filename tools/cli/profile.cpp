#include <algorithm>
#include <filesystem>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "generator/base/names.h"
#include "runtime/reference/random_inputs.h"
#include "tools/cli/commands.h"
#include "tools/cli/input_arrays.h"
#include "tools/common/files.h"
#include "tools/common/messages.h"
#include "tools/common/model_file.h"
#include "tools/common/output_files.h"
#include "tools/common/progress_bar.h"
#include "tools/common/sample_inputs.h"

namespace kiln::tools {
namespace {

void check_trace_file(const ProfileArguments& arguments) {
  if (arguments.trace == "-") refuse("--trace needs a file; for standard output, give /dev/stdout");
  std::vector<std::string> read = arguments.inputs;
  read.push_back(arguments.descriptor);
  for (const std::string& path : read) {
    std::error_code unknown;
    if (std::filesystem::equivalent(arguments.trace, path, unknown))
      refuse("--trace {} is a file that this command reads", arguments.trace);
  }
}

/// `descriptor` has no names. Any indices are in range.
std::vector<Tensor> upload_random_inputs(Runtime& runtime, const Descriptor& descriptor) {
  std::vector<Tensor> tensors;
  for (const reference::Bytes& array : reference::random_inputs(descriptor, 0)) {
    const TensorType& type = descriptor.inputs()[tensors.size()];
    runtime.write(tensors.emplace_back(runtime.empty(type)), array.data(), array.size());
  }
  return tensors;
}

/// The value of each name, on which the flags and the arrays must agree.
Sizes profiled_sizes(const Descriptor& descriptor, const std::vector<InputArray>& arrays, Sizes given) {
  for (const auto& [name, value] : given) {
    if (std::ranges::count(descriptor.names(), name) == 0)
      refuse("--dim {}: this {} has no extent of that name", excerpt(name), descriptor.type());
  }
  std::vector<TensorType> types(arrays.size());
  std::ranges::transform(arrays, types.begin(), &InputArray::type);
  for (const auto& [name, value] : arrays.empty() ? Sizes() : descriptor.sizes_of(types)) {
    if (given.emplace(name, value).first->second != value)
      refuse("--dim {}={}, but the --input files make it {}", excerpt(name), given.at(name), value);
  }
  for (const std::string& name : descriptor.names()) {
    if (!given.contains(name))
      refuse("it needs a value for \"{0}\"; pass --dim {0}=N, or --input files", excerpt(name));
  }
  return given;
}

Profile profile_descriptor(const RuntimeOptions& options, const ProfileArguments& arguments) {
  if (!arguments.model.precision.empty()) refuse("--precision needs a .onnx model");
  const Descriptor descriptor = read_descriptor_file(arguments.descriptor);
  std::vector<InputArray> arrays;
  if (!arguments.inputs.empty()) arrays = read_input_arrays(descriptor, arguments.inputs);
  const Descriptor bound = descriptor.bind(profiled_sizes(descriptor, arrays, arguments.model.sizes()));
  Runtime runtime(options);
  const std::vector<Tensor> inputs =
      arrays.empty() ? upload_random_inputs(runtime, bound) : upload_arrays(runtime, std::move(arrays));
  return profile(runtime, runtime.compile(descriptor), inputs, {arguments.runs});
}

Profile profile_model(const RuntimeOptions& runtime_options, const ProfileArguments& arguments) {
  const ModelOptions options = arguments.model.options();
  const ModelFile file(arguments.descriptor, options);
  const std::map<std::string, Array> inputs =
      arguments.inputs.empty() ? sample_inputs(file.maker().inputs()) : file.read_inputs(arguments.inputs);
  Runtime runtime(runtime_options);
  const Model model(runtime, arguments.descriptor, options);
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, array] : inputs) tensors.emplace(name, device_copy(runtime, array));
  return model.profile(tensors, {arguments.runs});
}

void report_profile(const Profile& profile, bool as_json, const std::string& trace_file) {
  if (!trace_file.empty()) {
    OutputFiles files;
    files.write(trace_file, {profile.trace()});
    files.commit();
  }
  if (!as_json) return fmt::print("{}", profile.table());
  Json launches = Json::array();
  for (const LaunchProfile& launch : profile.launches) {
    launches.push_back({{"kernel", launch.kernel},
                        {"nodes", launch.nodes},
                        {"positions", launch.positions},
                        {"start_us", launch.start_us},
                        {"us", launch.us},
                        {"bytes", launch.bytes},
                        {"operations", launch.operations}});
  }
  print_json({{"device", profile.device}, {"us", profile.us}, {"launches", launches}});
}

}  // namespace

int profile_op(const CommonArguments& common, const ProfileArguments& arguments) {
  check_trace_file(arguments);
  const auto measure = is_model_path(arguments.descriptor) ? profile_model : profile_descriptor;
  report_profile(measure(with_progress_bar(common.runtime), arguments), common.json, arguments.trace);
  return 0;
}

}  // namespace kiln::tools
