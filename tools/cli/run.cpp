#include <set>
#include <utility>

#include <nlohmann/json.hpp>

#include "generator/layout/overlap.h"
#include "tools/cli/commands.h"
#include "tools/common/files.h"
#include "tools/common/npy.h"

namespace kiln::tools {
namespace {

void check_files(const Descriptor& descriptor, const RunArguments& arguments) {
  const auto check_count = [&](std::string_view flag, std::size_t wanted, std::size_t given) {
    if (given != wanted)
      refuse("this {} needs {} --{} {}, not {}", descriptor.type(), wanted, flag,
             wanted == 1 ? "file" : "files", given);
  };
  check_count("input", descriptor.inputs().size(), arguments.inputs.size());
  check_count("output", descriptor.outputs().size(), arguments.outputs.size());
  std::set<std::filesystem::path> targets;
  for (const std::string& output : arguments.outputs) {
    if (output == "-") refuse("--output needs a file; for standard output, give /dev/stdout");
    const bool is_new =
        targets.insert(std::filesystem::weakly_canonical(std::filesystem::absolute(output))).second;
    if (!is_new && !std::filesystem::is_character_file(output)) refuse("--output {} is given twice", output);
  }
}

std::string read_input(const std::string& path, const TensorType& wanted, std::size_t position) {
  std::string file = read_file(path);
  return with_context(path, [&] {
    NpyArray array = parse_npy(std::move(file));
    const TensorType expected{npy_dtype(wanted.dtype), wanted.dims};
    if (array.type != expected) {
      refuse("wrong {}: it holds {}, and input {} needs {}",
             array.type.dtype != expected.dtype ? "dtype" : "dims", to_string(array.type), position,
             to_string(expected));
    }
    return std::move(array.bytes);
  });
}

Tensor upload(Runtime& runtime, const TensorType& type, const std::string& bytes, const std::string& path) {
  Tensor tensor = runtime.empty(type);
  runtime.write(tensor, bytes.data(), bytes.size());
  if (overlaps_itself(type) == Overlap::no) return tensor;
  // Strides that repeat elements, as a broadcast does, can hold only an array that repeats them too.
  std::string held(bytes.size(), '\0');
  runtime.read(tensor, held.data(), held.size());
  if (held != bytes)
    refuse("{}: it has different values where the strides of {} share an element", path, to_string(type));
  return tensor;
}

}  // namespace

int run_op(const CommonArguments& common, const RunArguments& arguments) {
  const Descriptor descriptor = parse_json_file(arguments.descriptor, Descriptor::parse);
  check_files(descriptor, arguments);
  std::vector<std::string> arrays;
  for (std::size_t i = 0; i < arguments.inputs.size(); ++i)
    arrays.push_back(read_input(arguments.inputs[i], descriptor.inputs()[i], i));

  Runtime runtime(common.runtime);
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    inputs.push_back(
        upload(runtime, descriptor.inputs()[i], std::exchange(arrays[i], {}), arguments.inputs[i]));
  }
  const std::vector<Tensor> outputs = runtime.run(descriptor, inputs);

  OutputFiles files;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::vector<char> bytes = runtime.download<char>(outputs[i]);
    files.write(arguments.outputs[i], {npy_header(outputs[i].type()), {bytes.data(), bytes.size()}});
  }
  files.commit();

  const Counters counters = runtime.counters();
  if (common.json) {
    Json result = summary_of(runtime);
    result["launches"] = counters.launches;
    print_json(result);
  } else {
    fmt::print(stderr, "{} on {}: {} compiled, {} from the cache, {} launched\n", descriptor.type(),
               runtime.device().name, counters.compiled, counters.cache_hits, counters.launches);
  }
  return 0;
}

}  // namespace kiln::tools
