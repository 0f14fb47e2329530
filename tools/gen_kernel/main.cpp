#include <algorithm>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "generator/base/fail.h"
#include "generator/descriptor/binder.h"
#include "generator/drawing.h"
#include "generator/generate.h"
#include "generator/json/descriptor_reader.h"
#include "tools/common/program.h"
#include "tools/gen_kernel/descriptor_flags.h"
#include "tools/gen_kernel/source_check.h"
#include "tools/gen_kernel/vocabulary.h"
#include "tools/shell/parsing.h"

namespace kiln::tools {
namespace {

struct Arguments {
  DescriptorFlags descriptor;
  std::string target = named_targets().front().name;
  std::string schedule;
  bool check = false;
  bool launch = false;
  bool json = false;
  bool dot = false;
};

void add_descriptor_flags(CLI::App& app, DescriptorFlags& flags) {
  const std::string group =
      "Describing an op (each flag is the JSON key of that name; lists are 64x4096 or 1,2)";
  app.add_option("op", flags.subject,
                 "A descriptor's file, - for standard input, a .onnx model, or an op's name")
      ->type_name("OP|FILE")
      ->required();
  add_repeatable(app, "--dim", "NAME=N", flags.model.dims, "Bake a model's named dim in; may be repeated");
  app.add_option("--precision", flags.model.precision,
                 "f16 stores a model's weights and intermediates in that")
      ->type_name("f32|f16");
  app.add_flag("--stateful", flags.model.stateful, "Take the model as it is loaded to keep its KV cache");
  app.add_option("--input", flags.inputs,
                 "An input, such as f32:64x128, i32:scalar or u8:4x8:scale=0.5:strides=16x1")
      ->type_name("TENSOR")
      ->allow_extra_args(false)
      ->group(group);
  app.add_option("--output", flags.outputs, "What cannot be inferred of an output, such as u8 or scale=0.5")
      ->type_name("DTYPE|KEY=VALUE")
      ->allow_extra_args(false)
      ->group(group);
  for (const std::string_view key : op_keys()) {
    std::string names = fmt::format("--{}", key);
    std::ranges::replace(names, '_', '-');
    if (key.find('_') != std::string_view::npos) names += fmt::format(",--{}", key);
    std::string& value = flags.attributes[std::string(key)];
    if (key == "keep_dims") names += ",--keepdims";
    (is_switch(key) ? app.add_flag(names, value) : app.add_option(names, value)->type_name(type_name_of(key)))
        ->description(purpose_of(key))
        ->group(group);
  }
}

int print_kernel(const Arguments& arguments, const Descriptor& descriptor) {
  const Generated generated =
      generate(descriptor, find_target(arguments.target), parse_schedule(arguments.schedule));
  const std::vector<Diagnostic> diagnostics =
      arguments.check ? check_source(generated.source) : std::vector<Diagnostic>{};
  for (const Diagnostic& diagnostic : diagnostics)
    fmt::print(stderr, "{}", to_string(diagnostic, generated.source));
  const bool has_errors = std::ranges::any_of(diagnostics, &Diagnostic::is_error);
  if (arguments.check && !has_errors) fmt::print(stderr, "gen-kernel: the source is valid OpenCL C 1.2\n");

  if (arguments.dot) {
    fmt::print("{}", draw(descriptor, generated));
  } else if (arguments.launch || arguments.json) {
    nlohmann::json result = nlohmann::json::parse(to_json(generated.plan));
    for (std::size_t i = 0; i < generated.plan.launches.size(); ++i) {
      const Extent size = generated.plan.launches[i].groups * generated.plan.launches[i].group_size;
      result["launches"][i]["global_size"] = size.is_fixed() ? Json(size.number()) : Json(to_string(size));
    }
    for (std::size_t i = 0; i < descriptor.names().size(); ++i)
      result["names"][anonymous_names()[i]] = descriptor.names()[i];
    result["descriptor"] = nlohmann::json::parse(descriptor.json());
    if (!arguments.launch) result["source"] = generated.source;
    fmt::print("{}\n", result.dump(2));
  } else {
    fmt::print("{}", generated.source);
  }
  return has_errors ? exit_failed : 0;
}

int run(int argc, char** argv) {
  Arguments arguments;
  std::vector<std::string> targets;
  for (const Target& target : named_targets()) targets.push_back(target.name);
  CLI::App app(
      "Prints the OpenCL C that Kiln generates for an op, a graph or a model. It needs no OpenCL driver.",
      "gen-kernel");
  app.footer(
      "Examples:\n  gen-kernel op.json\n  gen-kernel reduce_max --axis 1 --dims 64x4096 --dtype f32 --check\n"
      "  gen-kernel gather --axis 0 --input f32:50257x768 --input i32:128 --target mali --launch");
  add_program_options(app);
  app.add_option("--target", arguments.target,
                 fmt::format("The kind of device: {}", fmt::join(targets, ", ")))
      ->type_name("TARGET")
      ->capture_default_str();
  app.add_option("--schedule", arguments.schedule,
                 "Hints that override the rules, such as skeleton=tile,group=128")
      ->type_name("HINTS");
  app.add_flag("--check", arguments.check,
               "Also parse the source with libclang, and exit with 1 on an error");
  app.add_flag("--launch", arguments.launch, "Print the grids and arguments as JSON in place of the source");
  app.add_flag("--json", arguments.json, "Print the source, grids and arguments as one JSON object");
  app.add_flag("--dot", arguments.dot, "Print a Graphviz drawing of which nodes went into which kernel")
      ->excludes("--launch", "--json");
  add_descriptor_flags(app, arguments.descriptor);
  if (answer_shell(app, descriptor_vocabulary(), argc, argv)) return 0;
  if (!parse_arguments(app, argc, argv)) return 0;
  int status = 0;
  for (const Descriptor& descriptor : to_descriptors(arguments.descriptor))
    status = std::max(status, print_kernel(arguments, descriptor));
  return status;
}

}  // namespace
}  // namespace kiln::tools

int main(int argc, char** argv) {
  return kiln::tools::run_program("gen-kernel", [&] { return kiln::tools::run(argc, argv); });
}
