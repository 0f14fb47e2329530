#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <CLI/CLI.hpp>

#include "tools/common/common_arguments.h"

namespace kiln::tools {

/// The tree of `kiln`'s commands, each of which takes the common options.
class CommandLine {
 public:
  /// Returns an exit status.
  using Action = std::function<int(const CommonArguments&)>;

  CommandLine();
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;

  CLI::App& root() { return app_; }
  /// A command that only holds others.
  CLI::App& add_group(const std::string& name, const std::string& purpose);
  CLI::App& add(CLI::App& parent, const std::string& name, const std::string& purpose, const Action& action);
  /// Also returns the arguments for its options to fill, which live as long as it does.
  template <typename Arguments>
  std::pair<CLI::App&, Arguments&> add(CLI::App& parent, const std::string& name, const std::string& purpose,
                                       int (*action)(const CommonArguments&, const Arguments&)) {
    const auto arguments = std::make_shared<Arguments>();
    const Action bound = [=](const CommonArguments& common) { return action(common, *arguments); };
    return {add(parent, name, purpose, bound), *arguments};
  }

  /// Runs the command that is chosen, and returns its exit status.
  int run(int argc, char** argv);

 private:
  void add_common_options(CLI::App& command);
  void add_remote_options(CLI::App& command);

  CLI::App app_{"Runs, prewarms and measures Kiln's ops.", "kiln"};
  CommonArguments common_;
  Action chosen_;
};

/// Takes a text of help.h, and puts it before the line on exit statuses that every command inherits.
void add_footer(CLI::App& command, std::string_view text);

}  // namespace kiln::tools
