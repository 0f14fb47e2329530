// The flags of `cache push`, `cache pull`, `serve` and `keygen`.
#include "tools/cli/help.h"
#include "tools/cli/kernel_flags.h"
#include "tools/fleet/commands.h"
#include "tools/shell/parsing.h"

namespace kiln::tools {
namespace {

void add_push(CommandLine& line, CLI::App& cache) {
  const auto [command, selection] =
      line.add(cache, "push", "Send the cache and the bundles under it to the remote", cache_push);
  add_selection_options(command, selection);
  add_footer(command, help::cache_push);
}

void add_pull(CommandLine& line, CLI::App& cache) {
  const auto [command, arguments] =
      line.add(cache, "pull", "Fetch from the remote into the cache, pinned", cache_pull);
  command
      .add_option("manifests,--manifest", arguments.manifests,
                  "The ops; by default, all that is listed for the device")
      ->type_name("FILE");
  add_manifest_options(command, arguments.model);
  command
      .add_option("--fingerprint", arguments.fingerprint,
                  "Fetch for the device in this saved output of `kiln devices --json`")
      ->type_name("FILE");
  add_footer(command, help::cache_pull);
}

void add_serve(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "serve", "Compile for other machines, over HTTP", serve);
  const auto add_text = [&command = command](const char* name, const char* type, std::string& value,
                                             const char* purpose) {
    return command.add_option(name, value, purpose)->type_name(type)->capture_default_str();
  };
  add_text("--listen", "HOST:PORT", arguments.listen,
           "Any address but a loopback one needs a token and TLS; port 0 takes a free one");
  add_text("--token-file", "FILE", arguments.token_file,
           "The tokens that clients may show, one a line (or $KILN_SERVE_TOKEN)");
  CLI::Option* certificate =
      add_text("--tls-cert", "FILE", arguments.tls_certificate, "Serve HTTPS with this PEM chain");
  add_text("--tls-key", "FILE", arguments.tls_key, "Its private key")->needs(certificate);
  certificate->needs("--tls-key");
  add_count(command, "-j,--jobs", arguments.jobs, 256, "Worker processes; by default one a core, up to 4");
  add_count(command, "--queue", arguments.queue, 1 << 20,
            "The most ops that wait for a worker; further ones get 429");
  add_count(command, "--max-connections", arguments.max_connections, 1 << 20,
            "Further ones wait; by default 10000, if the limit on open files allows");
  add_text("--max-body", "SIZE", arguments.max_body, "The largest request");
  add_text("--time-limit", "TIME", arguments.time_limit, "The longest that one compile may take");
  add_text("--memory-limit", "SIZE", arguments.memory_limit, "The resident memory of one worker");
  add_footer(command, help::serve);
  line.add(line.root(), worker_command, "", serve_worker).group("");
}

void add_keygen(CommandLine& line) {
  const auto [command, name] =
      line.add(line.root(), "keygen", "Make a pair of keys to sign and trust kernels", keygen);
  command.add_option("-o,--output", name, "Writes FILE.key, which is private, and FILE.pub")
      ->type_name("FILE")
      ->required();
}

}  // namespace

void add_fleet_commands(CommandLine& line, CLI::App& cache) {
  add_push(line, cache);
  add_pull(line, cache);
  add_serve(line);
  add_keygen(line);
}

}  // namespace kiln::tools
