#include <set>
#include <utility>

#include <nlohmann/json.hpp>

#include "tools/cli/commands.h"
#include "tools/cli/input_arrays.h"
#include "tools/common/files.h"
#include "tools/common/messages.h"
#include "tools/common/model_file.h"
#include "tools/common/npy.h"
#include "tools/common/progress_bar.h"

namespace kiln::tools {
namespace {

void check_output_files(std::string_view kind, std::size_t count, const RunArguments& arguments) {
  namespace fs = std::filesystem;
  if (const std::size_t given = arguments.outputs.size(); given != count)
    refuse("this {} needs {} --output {}, not {}", kind, count, count == 1 ? "file" : "files", given);
  std::set<fs::path> targets;
  for (const std::string& output : arguments.outputs) {
    if (output.empty() || output == "-")
      refuse("--output needs a file; for standard output, give /dev/stdout");
    // A pipe has no canonical path. Any other trouble is reported when the file is written.
    std::error_code unknown;
    if (fs::equivalent(output, arguments.descriptor, unknown))
      refuse("--output {} is the {} itself", output, kind == "model" ? "model" : "descriptor");
    const fs::path target = fs::weakly_canonical(fs::absolute(output), unknown);
    if (!targets.insert(unknown ? fs::path(output) : target).second &&
        !fs::is_character_file(output, unknown))
      refuse("--output {} is given twice", output);
  }
}

void save(const RunArguments& arguments, const std::vector<Array>& outputs) {
  OutputFiles files;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::span<const char> bytes = outputs[i].values<char>();
    files.write(arguments.outputs[i], {npy_header(outputs[i].type()), {bytes.data(), bytes.size()}});
  }
  files.commit();
}

void report(const CommonArguments& common, std::string_view kind, const Runtime& runtime) {
  const Counters counters = runtime.counters();
  if (common.json) {
    print_json({{"device", runtime.device().name},
                {"compiled", counters.compiled},
                {"cache_hits", counters.cache_hits},
                {"remote_hits", counters.remote_hits},
                {"cache_misses", counters.cache_misses},
                {"compile_seconds", counters.compile_seconds},
                {"load_seconds", counters.load_seconds},
                {"launches", counters.launches}});
  } else {
    fmt::print(stderr, "{} on {}: {} compiled, {} from the cache, {} launched\n", kind, runtime.device().name,
               counters.compiled, counters.cache_hits, counters.launches);
  }
}

/// Everything is checked before a device is opened or anything is compiled.
void run_descriptor(const CommonArguments& common, const RunArguments& arguments) {
  arguments.model.refuse_any();
  const Descriptor descriptor = read_descriptor_file(arguments.descriptor);
  std::vector<InputArray> arrays = read_input_arrays(descriptor, arguments.inputs);
  check_output_files(descriptor.type(), descriptor.outputs().size(), arguments);

  Runtime runtime(with_progress_bar(common.runtime));
  const std::vector<Tensor> inputs = upload_arrays(runtime, std::move(arrays));
  std::vector<Array> outputs;
  for (const Tensor& output : runtime.run(descriptor, inputs))
    outputs.emplace_back(TensorType{output.type().dtype, output.type().dims}, runtime.download<char>(output));
  save(arguments, outputs);
  report(common, descriptor.type(), runtime);
}

void run_model(const CommonArguments& common, const RunArguments& arguments) {
  const ModelOptions options = arguments.model.options();
  const ModelFile file(arguments.descriptor, options);
  const std::map<std::string, Array> inputs = file.read_inputs(arguments.inputs);
  check_output_files("model", file.maker().outputs().size(), arguments);

  const Runtime runtime(with_progress_bar(common.runtime));
  const Model model(runtime, arguments.descriptor, options);
  const std::map<std::string, Array> results =
      with_context(arguments.descriptor, [&] { return model.run(inputs); });
  std::vector<Array> outputs;
  for (const ModelTensor& output : model.outputs()) outputs.push_back(results.at(output.name));
  save(arguments, outputs);
  report(common, "model", runtime);
}

}  // namespace

int run_op(const CommonArguments& common, const RunArguments& arguments) {
  is_model_path(arguments.descriptor) ? run_model(common, arguments) : run_descriptor(common, arguments);
  return 0;
}

}  // namespace kiln::tools
