// The command lines of `prewarm` and `cache`.
#include "tools/cli/cache_options.h"

#include "generator/fail.h"

namespace kiln::tools {

#ifdef KILN_HAS_OPENCL
namespace {

std::array<CLI::Option*, 2> add_look_up_options(CLI::App& command, LookUpArguments& arguments) {
  return {command.add_option("--bundle", arguments.bundles, "Look only in this bundle; may be repeated")
              ->type_name("FILE")
              ->allow_extra_args(false),
          command
              .add_option("--fingerprint", arguments.fingerprint,
                          "Look up for the device in this saved output of `kiln devices --json`")
              ->type_name("FILE")};
}

/// Adds a command whose arguments live as long as it does.
template <typename Arguments>
std::pair<CLI::App&, Arguments&> add_with(const AddCommand& add, CLI::App& parent, const std::string& name,
                                          const std::string& purpose,
                                          int (*action)(const CommonArguments&, const Arguments&)) {
  const auto arguments = std::make_shared<Arguments>();
  return {
      add(parent, name, purpose, [=](const CommonArguments& common) { return action(common, *arguments); }),
      *arguments};
}

void add_dim_option(CLI::App& command, std::vector<std::string>& dims) {
  command.add_option("--dim", dims, "The extent of a model's named dim, such as batch=1; may be repeated")
      ->type_name("NAME=N")
      ->allow_extra_args(false);
}

void add_prewarm(CLI::App& app, const AddCommand& add) {
  const auto [command, arguments] =
      add_with(add, app, "prewarm", "Compile manifests' ops into the cache", prewarm);
  command.add_option("manifests", arguments.manifests,
                     "JSON arrays of descriptors, JSON Lines, or .onnx models");
  add_dim_option(command, arguments.dims);
  CLI::Option* check =
      command.add_flag("--check", arguments.check, "Compile nothing, and exit with 1 if anything is missing");
  for (CLI::Option* option : add_look_up_options(command, arguments.look_up)) option->needs(check);
  command.add_flag("--from-cache", arguments.from_cache,
                   "Build the descriptors that the cache and the bundles hold, as after a driver update");
  command.add_option("-j,--jobs", arguments.jobs, "Worker processes; by default up to one a core, and 8")
      ->check(CLI::Range(1, 256));
  command.add_option("--batch", arguments.batch_size, "The most ops in one program")
      ->check(CLI::Range(1, 24));
}

void add_prune(CLI::App& cache, const AddCommand& add) {
  const auto [command, arguments] =
      add_with(add, cache, "prune", "Remove damaged entries, and evict down to --max-size", cache_prune);
  command
      .add_option("--older-than", arguments.older_than_days, "Also remove unpinned ops not used for so long")
      ->type_name("DAYS")
      ->check(CLI::Range(0.0, 1e6).description(""));
  command.add_flag("--stale", arguments.stale,
                   "Also remove what no device of this machine can use, pinned or not");
  command.add_flag("--unpin", arguments.unpin, "First release every pin");
}

}  // namespace

void add_cache_commands(CLI::App& app, const AddCommand& add) {
  add_prewarm(app, add);
  CLI::App& cache = add(app, "cache", "Inspect, tidy and ship the cache", {});
  cache.require_subcommand(1);
  for (const auto& [name, purpose, action] :
       {std::tuple("stats", "Count what the cache holds", &cache_stats),
        std::tuple("list", "List the cached ops", &cache_list),
        std::tuple("verify", "Check every entry, and change nothing", &cache_verify)}) {
    const auto [command, file] = add_with(add, cache, name, purpose, action);
    command.add_option("file", file, "A bundle or a cache to read instead");
  }
  add_prune(cache, add);
  add(cache, "clear", "Remove every entry, pinned or not", cache_clear);

  const auto [explain, question] =
      add_with(add, cache, "explain", "Say why an op hits or misses", cache_explain);
  explain.add_option("descriptor", question.descriptor, "A JSON file, or - for standard input")->required();
  add_look_up_options(explain, question.look_up);

  const auto [exporting, choice] =
      add_with(add, cache, "export", "Write the cache and the bundles under it as one bundle", cache_export);
  exporting.add_option("file", choice.file, "The bundle, by custom NAME.kiln")->required();
  exporting.add_option("--manifest", choice.manifests, "Only this manifest's ops; may be repeated")
      ->type_name("FILE")
      ->allow_extra_args(false);
  add_dim_option(exporting, choice.dims);
  exporting.add_flag("--pinned", choice.only_pinned, "Only what was prewarmed or imported");

  const auto [importing, file] =
      add_with(add, cache, "import", "Merge a bundle into the cache, pinned", cache_import);
  importing.add_option("file", file, "A bundle, or - for standard input")->required();
}

#else

void add_cache_commands(CLI::App& app, const AddCommand& add) {
  const auto explain_absence = [](const CommonArguments& /*common*/) -> int {
    fail(ErrorCode::device_not_found, "this build of Kiln has no OpenCL, so it has nothing to cache");
  };
  for (const char* name : {"prewarm", "cache"})
    add(app, name, "Not in this build", explain_absence).allow_extras();
}

#endif

}  // namespace kiln::tools
