#include "tools/cli/flags.h"

#include "tools/bench/command.h"
#include "tools/cli/commands.h"
#include "tools/cli/help.h"
#include "tools/shell/parsing.h"

namespace kiln::tools {
namespace {

CLI::Option* add_dim_option(CLI::App& command, std::vector<std::string>& dims) {
  return add_repeatable(command, "--dim", "NAME=N", dims,
                        "Bake a model's named dim in, such as batch=1; may be repeated");
}

void add_run(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "run", "Run an op, a graph or a model on .npy files", run_op);
  command
      .add_option("descriptor", arguments.descriptor, "A JSON file, - for standard input, or a .onnx model")
      ->type_name("FILE")
      ->required();
  add_repeatable(command, "-i,--input", "FILE", arguments.inputs, "A .npy file for each input, in order");
  add_repeatable(command, "-o,--output", "FILE", arguments.outputs, "A .npy file for each output, in order");
  add_model_options(command, arguments.model);
  add_footer(command, help::run);
}

void add_profile(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "profile", "Time each launch of an op, a graph or a model", profile_op);
  command
      .add_option("descriptor", arguments.descriptor, "A JSON file, - for standard input, or a .onnx model")
      ->type_name("FILE")
      ->required();
  add_repeatable(command, "-i,--input", "FILE", arguments.inputs,
                 "A .npy file for each input, in order; by default, random values");
  add_model_options(command, arguments.model)
      ->description("The value of a named extent, such as batch=1, which a model bakes in; may be repeated");
  command.add_option("--runs", arguments.runs, "Report the median of this many runs; by default 5")
      ->check(whole_number(1, 1 << 20))
      ->type_name("N");
  command.add_option("--trace", arguments.trace, "Also write a trace that Perfetto opens")->type_name("FILE");
  add_footer(command, help::profile);
}

void add_extract(CommandLine& line) {
  const auto [command, arguments] = line.add(
      line.root(), "extract", "Write a manifest of an ONNX model's supported subgraphs", extract_model);
  command.add_option("model", arguments.path, "A .onnx file")->type_name("FILE")->required();
  add_dim_option(command, arguments.model.dims);
  command.add_option("-o,--output", arguments.output, "The manifest; by default, standard output")
      ->type_name("FILE");
  command
      .add_option("--constants", arguments.constants, "With --json, write the folded constants as .npy files")
      ->type_name("FOLDER");
  add_footer(command, help::extract);
}

}  // namespace

CLI::Option* add_model_options(CLI::App& command, ModelArguments& arguments) {
  CLI::Option* dims = add_dim_option(command, arguments.dims);
  command
      .add_option("--precision", arguments.precision,
                  "f16 stores a model's weights and intermediates in that")
      ->type_name("f32|f16");
  return dims;
}

CLI::Option* add_manifest_options(CLI::App& command, ModelArguments& arguments) {
  CLI::Option* dims = add_model_options(command, arguments);
  command.add_flag("--stateful", arguments.stateful, "Take the model as it is loaded to keep its KV cache");
  return dims;
}

void add_running_commands(CommandLine& line) {
  line.add(line.root(), "devices", "List the devices", list_devices);
  add_run(line);
  add_profile(line);
  add_extract(line);
}

void add_bench_command(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "bench", "Check and time cases beside a plain copy, or a model", bench);
  command
      .add_option("cases", arguments.cases,
                  R"(A JSON array of {"name": ..., "descriptor": ...}, a manifest, or a .onnx model)")
      ->type_name("FILE")
      ->required();
  add_model_options(command, arguments.model);
  command.add_option("--group", arguments.group, "Only this group, such as core");
  command.add_option("--size", arguments.size, "Only this size")->type_name("large|edge");
  add_repeatable(command, "--name", "TEXT", arguments.names, "Only this case; may be repeated");
  add_repeatable(command, "--schedule", "HINTS", arguments.schedules,
                 "Hints to time in place of the rules, such as group=128,items=4; may be repeated");
  command.add_flag("--named-batch", arguments.names_batch,
                   "Also time each case with a name for its batch extent");
  command.add_flag("--named-innermost", arguments.names_innermost, "The same for its innermost extent")
      ->excludes("--named-batch");
  command.add_flag("--beside-default", arguments.beside_default,
                   "Also time the default schedule, in turn with the tuned or hinted one");
  command.add_flag("--beside-unfused", arguments.beside_unfused,
                   "Also time each graph's nodes, run one by one");
  command.add_option("--offset", arguments.offset, "Start every tensor this many elements into its buffer")
      ->check(whole_number(0, 1 << 20))
      ->type_name("N");
  add_footer(command, help::bench);
}

}  // namespace kiln::tools
