// The flags of `tune`, `selftest` and `report`.
#include <fmt/format.h>

#include "tools/cli/help.h"
#include "tools/cli/kernel_flags.h"
#include "tools/shell/parsing.h"
#include "tools/tuning/commands.h"

namespace kiln::tools {
namespace {

void add_seconds(CLI::App& command, const char* name, double& seconds, const char* purpose) {
  command.add_option(name, seconds, purpose)
      ->type_name("SECONDS")
      ->check(real_number(std::numeric_limits<double>::min(), 1e9, "a number of seconds above 0"));
}

void add_timeout(CLI::App& command, double& seconds) {
  add_seconds(command, "--timeout", seconds,
              "When a kernel's compile or launch counts as hung, time suspended aside; by default 60");
}

void add_trial_options(CLI::App& command, TrialArguments& arguments) {
  add_manifest_options(command, arguments.model)
      ->description("The size at which to run a named extent, such as batch=64; may be repeated");
  add_timeout(command, arguments.timeout);
}

void add_tune(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "tune", "Search for faster schedules, and cache the winners", tune);
  add_manifests(command, arguments.manifests)->required();
  add_trial_options(command, arguments);
  add_seconds(command, "--budget", arguments.budget, "For all the ops together; by default 10 for each");
  command.add_flag("--again", arguments.again, "Also search for the ops that are tuned already");
  add_footer(command, help::tune);
}

void add_selftest(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "selftest", "Check the driver's kernels against the CPU back end", selftest);
  add_manifests(command, arguments.manifests)->description("Your own ops, in place of the built-in cases");
  add_trial_options(command, arguments);
  add_repeatable(command, "--case", "TEXT", arguments.cases,
                 "Only the cases with this in their name; may be repeated");
  add_footer(command, help::selftest);
}

void add_report(CommandLine& line) {
  const auto [command, arguments] = line.add(
      line.root(), "report", "Test and time the device, and write one file to share", report_on_device);
  command.add_option("-o,--output", arguments.output, "Where to write it; by default kiln-report.json")
      ->type_name("FILE");
  add_repeatable(command, "--only", fmt::format("{}", fmt::join(report_parts(), "|")).c_str(),
                 arguments.parts, "Only this part; may be repeated");
  add_seconds(command, "--budget", arguments.budget, "For tuning all the models together; by default 90");
  add_timeout(command, arguments.timeout);
  add_footer(command, help::report);
}

}  // namespace

void add_tuning_commands(CommandLine& line) {
  add_tune(line);
  add_selftest(line);
  add_report(line);
}

}  // namespace kiln::tools
