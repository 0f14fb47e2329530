#include "tools/cli/command_line.h"

#include "generator/base/fail.h"
#include "runtime/core/setting_text.h"
#include "tools/shell/completion.h"
#include "tools/shell/parsing.h"

namespace kiln::tools {
namespace {

/// Refuses a token or a private key, before any message could quote it.
void refuse_secret(std::string_view argument) {
  const std::string_view name = argument.substr(0, argument.find('='));
  const bool is_token = name.starts_with("--") && name.ends_with("token");
  // Without quotes, a shell splits a key's first line into words.
  const bool is_key = argument.find("PRIVATE KEY-----") != std::string_view::npos || argument == "KEY-----";
  if (is_token || is_key) {
    refuse("anyone can read a command line, so give a file or a variable for a {}",
           is_key ? "key" : "token: --remote-token-file or KILN_REMOTE_TOKEN, or --token-file for `serve`");
  }
}

std::vector<Offer> device_offers(std::string_view typed) {
  std::vector<Offer> offers{{"auto", "The best OpenCL GPU, or else cpu"},
                            {"cpu", "Kiln's own CPU back end"},
                            {"opencl", "The best OpenCL device"}};
  // Loading the drivers can take a second.
  if (!typed.starts_with('o')) return offers;
  for (const DeviceInfo& device : devices()) {
    if (device.id != "cpu") offers.push_back({device.id, device.name});
  }
  return offers;
}

CLI::Option* add_setting(CLI::App& command, const char* group, const char* name, const char* type,
                         const char* purpose, const std::function<void(const std::string&)>& take) {
  return command.add_option(name)->description(purpose)->each(take)->type_name(type)->group(group);
}

}  // namespace

CommandLine::CommandLine() {
  add_program_options(app_);
  app_.require_subcommand(1);
  app_.footer("Exit status: 0 done, 1 failed while running, 2 bad input.");
  add_common_options(app_);
}

CLI::App& CommandLine::add_group(const std::string& name, const std::string& purpose) {
  CLI::App& group = *app_.add_subcommand(name, purpose)->require_subcommand(1);
  add_common_options(group);
  return group;
}

CLI::App& CommandLine::add(CLI::App& parent, const std::string& name, const std::string& purpose,
                           const Action& action) {
  CLI::App& command = *parent.add_subcommand(name, purpose);
  add_common_options(command);
  return *command.callback([this, action] { chosen_ = action; });
}

int CommandLine::run(int argc, char** argv) {
  if (answer_shell(app_, {{"DEVICE", device_offers}}, argc, argv)) return 0;
  std::for_each(argv, argv + argc, refuse_secret);
  return parse_arguments(app_, argc, argv) ? chosen_(common_) : 0;
}

void CommandLine::add_common_options(CLI::App& command) {
  constexpr const char* group = "Common options";
  RuntimeOptions& options = common_.runtime;
  add_setting(command, group, "--device", "DEVICE",
              "auto, cpu, opencl, or opencl: with an index or part of a name ($KILN_DEVICE)",
              [&](const std::string& device) { options.device = device; });
  add_setting(command, group, "--cache", "FILE",
              "The cache ($KILN_CACHE; by default $XDG_CACHE_HOME/kiln/kernels.db)",
              [&](const std::string& file) { options.cache = file; });
  add_setting(command, group, "--max-size", "SIZE", "The cache's cap ($KILN_CACHE_MAX_SIZE; by default 512M)",
              [&](const std::string& size) {
                if (!size.empty()) options.cache_max_bytes = detail::parse_size("--max-size", size);
              });
  command.add_option("--threads", options.threads, "Threads of the CPU back end; by default, every core")
      ->check(whole_number(1, 1024))
      ->type_name("N")
      ->group(group);
  const auto want_json = [this] { common_.json = true; };
  command.add_flag_callback("--json", want_json, "Print one JSON value")->group(group);
  add_remote_options(command);
}

void CommandLine::add_remote_options(CLI::App& command) {
  constexpr const char* group = "Remote and signatures";
  RuntimeOptions& options = common_.runtime;
  add_setting(command, group, "--remote", "URL",
              "A store or a `kiln serve` to ask before compiling ($KILN_REMOTE)",
              [&](const std::string& url) { options.remote.url = url; });
  add_setting(command, group, "--remote-token-file", "FILE",
              "Holds its bearer token ($KILN_REMOTE_TOKEN_FILE, or $KILN_REMOTE_TOKEN)",
              [&](const std::string& file) { options.remote.token_file = file; });
  add_setting(
      command, group, "--trust-key", "FILE",
      "A public key that remote entries and bundles must be signed by; may be repeated ($KILN_TRUST_KEY)",
      [&](const std::string& file) {
        (options.trust_keys ? *options.trust_keys : options.trust_keys.emplace()).push_back(file);
      })
      ->take_all();
  add_setting(command, group, "--sign-key", "FILE",
              "The private key that signs what is served, pushed or exported ($KILN_SIGN_KEY)",
              [&](const std::string& file) {
                if (file.empty()) throw CLI::ValidationError("it is empty");
                options.sign_key = file;
              });
  const auto allow_unsigned = [&] { options.allow_unsigned = true; };
  command
      .add_flag_callback("--allow-unsigned", allow_unsigned,
                         "Take entries that no trusted key has signed ($KILN_ALLOW_UNSIGNED)")
      ->group(group);
  const auto allow_plain_http = [&] { options.remote.allow_plain_http = true; };
  command
      .add_flag_callback("--allow-plain-http", allow_plain_http,
                         "Let credentials cross the network without TLS ($KILN_ALLOW_PLAIN_HTTP)")
      ->group(group);
}

void add_footer(CLI::App& command, std::string_view text) {
  // Each text starts with a line break, so that its lines align in the source.
  command.footer(fmt::format("{}\n{}", text.substr(1), command.get_footer()));
}

}  // namespace kiln::tools
