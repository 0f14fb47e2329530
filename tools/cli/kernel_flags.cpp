// The flags of `prewarm` and `cache`.
#include "tools/cli/kernel_flags.h"

#include "tools/cli/help.h"
#include "tools/shell/parsing.h"

namespace kiln::tools {
namespace {

std::array<CLI::Option*, 2> add_look_up_options(CLI::App& command, LookUpArguments& arguments) {
  return {add_repeatable(command, "--bundle", "FILE", arguments.bundles,
                         "Look only in this bundle; may be repeated"),
          command
              .add_option("--fingerprint", arguments.fingerprint,
                          "Look up for the device in this saved output of `kiln devices --json`")
              ->type_name("FILE")};
}

void add_prewarm(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "prewarm", "Compile manifests' ops into the cache", prewarm);
  add_manifests(command, arguments.manifests);
  add_manifest_options(command, arguments.model);
  CLI::Option* check =
      command.add_flag("--check", arguments.check, "Compile nothing, and exit with 1 if anything is missing");
  for (CLI::Option* option : add_look_up_options(command, arguments.look_up)) option->needs(check);
  command.add_flag("--from-cache", arguments.from_cache,
                   "Build the descriptors that the cache and the bundles hold, as after a driver update");
  add_count(command, "-j,--jobs", arguments.jobs, 256,
            "Worker processes; by default up to one a core, and 8");
  add_count(command, "--batch", arguments.batch_size, 24, "The most ops in one program, up to 24");
  add_footer(command, help::prewarm);
}

void add_inspections(CommandLine& line, CLI::App& cache) {
  for (const auto& [name, purpose, action] :
       {std::tuple("stats", "Count what the cache holds", &cache_stats),
        std::tuple("list", "List the cached ops", &cache_list),
        std::tuple("verify", "Check every entry, and change nothing", &cache_verify)}) {
    const auto [command, file] = line.add(cache, name, purpose, action);
    command.add_option("file", file, "A bundle or a cache to read instead")->type_name("FILE");
  }
  const auto [command, arguments] = line.add(cache, "explain", "Say why an op hits or misses", cache_explain);
  command.add_option("descriptor", arguments.descriptor, "A JSON file, or - for standard input")
      ->type_name("FILE")
      ->required();
  add_look_up_options(command, arguments.look_up);
}

void add_removals(CommandLine& line, CLI::App& cache) {
  const auto [command, arguments] =
      line.add(cache, "prune", "Remove damaged entries, and evict down to --max-size", cache_prune);
  command
      .add_option("--older-than", arguments.older_than_days, "Also remove unpinned ops not used for so long")
      ->type_name("DAYS")
      ->check(real_number(0, 1e6, "a number of days, 0 or more"));
  command.add_flag("--stale", arguments.stale,
                   "Also remove what no device of this machine can use, pinned or not");
  command.add_flag("--unpin", arguments.unpin, "First release every pin");
  line.add(cache, "clear", "Remove every entry, pinned or not", cache_clear);
}

void add_bundling(CommandLine& line, CLI::App& cache) {
  const auto [exporting, arguments] =
      line.add(cache, "export", "Write the cache and the bundles under it as one bundle", cache_export);
  exporting.add_option("file", arguments.file, "The bundle, by custom NAME.kiln")
      ->type_name("FILE")
      ->required();
  add_selection_options(exporting, arguments.selection);

  add_footer(exporting, help::cache_export);
  const auto [importing, file] =
      line.add(cache, "import", "Merge a bundle into the cache, pinned", cache_import);
  importing.add_option("file", file, "A bundle, or - for standard input")->type_name("FILE")->required();
}

}  // namespace

CLI::Option* add_manifests(CLI::App& command, std::vector<std::string>& manifests) {
  return command
      .add_option("manifests", manifests, "JSON arrays of descriptors, JSON Lines, or .onnx models")
      ->type_name("FILE");
}

void add_selection_options(CLI::App& command, Selection& selection) {
  add_repeatable(command, "--manifest", "FILE", selection.manifests,
                 "Only this manifest's ops; may be repeated");
  add_manifest_options(command, selection.model);
  command.add_flag("--pinned", selection.only_pinned, "Only what was prewarmed or imported");
}

void add_kernel_commands(CommandLine& line) {
  add_prewarm(line);
  add_tuning_commands(line);
  CLI::App& cache = line.add_group("cache", "Inspect, tidy and ship the cache");
  add_inspections(line, cache);
  add_removals(line, cache);
  add_bundling(line, cache);
  add_fleet_commands(line, cache);
}

}  // namespace kiln::tools
