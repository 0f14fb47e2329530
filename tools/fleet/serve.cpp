// Starts and stops `kiln serve`.
#include <sys/resource.h>

#include <csignal>
#include <sstream>

#include <nlohmann/json.hpp>

#include "runtime/core/environment.h"
#include "runtime/core/setting_text.h"
#include "runtime/core/settings.h"
#include "runtime/process/cores.h"
#include "runtime/remote/credentials.h"
#include "tools/common/messages.h"
#include "tools/deploy/cache_access.h"
#include "tools/deploy/wording.h"
#include "tools/fleet/commands.h"
#include "tools/fleet/listener.h"
#include "tools/fleet/service.h"

namespace kiln::tools {
namespace {

std::vector<std::string> tokens_of_clients(const std::string& file) {
  const std::string variable = detail::environment("KILN_SERVE_TOKEN");
  if (file.empty() && variable.empty()) return {};
  // The file is not named, in case a token was given in its place.
  std::istringstream lines(file.empty() ? variable
                                        : detail::read_credential(file, "the file of --token-file"));
  std::vector<std::string> tokens;
  for (std::string line; std::getline(lines, line);) {
    line = detail::trimmed(line);
    if (!cache::is_token(line))
      refuse("each token must be one word of ASCII letters, digits and signs, on a line of its own");
    if (!line.empty()) tokens.push_back(line);
  }
  if (tokens.empty())
    refuse("{} holds no token", file.empty() ? "KILN_SERVE_TOKEN" : "the file of --token-file");
  return tokens;
}

RuntimeOptions options_of_server(const CommonArguments& common, Metrics& metrics) {
  RuntimeOptions options = detail::resolved(common.runtime);
  options.on_warning = [&metrics](std::string_view message) {
    ++metrics.warnings;
    warn(message);
  };
  if (!*options.may_compile) refuse("KILN_NO_COMPILE is set, and a server must compile");
  const bool signs = !options.sign_key.empty();
  const bool has_store = !options.remote.url->empty();
  if (has_store && signs && *options.allow_unsigned)
    refuse("with --allow-unsigned and --sign-key, the server would sign whatever anyone puts in its store");
  // Two servers that named each other would otherwise wait for each other.
  options.remote.compile_timeout = std::chrono::milliseconds(0);
  if (detail::environment("KILN_REMOTE_UPLOAD").empty())
    options.remote.uploads = signs || *options.allow_unsigned;
  const std::shared_ptr<cache::Store> store = writable_cache(common);
  change_cache(*store, [&] {
    try {
      store->put({}, nullptr);
    } catch (const cache::CacheError& error) {
      // A full disk is no wrong setting, and the server can answer without its cache.
      if (error.cause() != cache::CacheError::Cause::full) throw;
      options.on_warning(fmt::format("cannot store kernels in {}: {}", store->name(), error.what()));
    }
  });
  return options;
}

/// Raises the limit on open files, so that connections cannot use up those that workers and the cache need.
/// A `wanted` of 0 chooses.
std::size_t room_for_connections(std::size_t wanted, std::size_t jobs) {
  const std::size_t others = 12 * jobs + 64;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  if (wanted == 0) wanted = std::clamp<rlim_t>(files.rlim_max, others + 1, others + 10'000) - others;
  files.rlim_cur = std::max<rlim_t>(files.rlim_cur, wanted + others);
  if (setrlimit(RLIMIT_NOFILE, &files) != 0)
    refuse("{} connections need {} open files, and the limit is {}", wanted, wanted + others, files.rlim_max);
  return wanted;
}

HttpSettings http_settings(const ServeArguments& arguments, std::size_t jobs) {
  const auto text_of = [](const std::string& file) {
    if (file.empty()) return std::string();
    std::string text = detail::read_credential(file, file);
    if (text.empty()) refuse("{} is empty", file);
    return text;
  };
  return {static_cast<std::size_t>(std::min(available_cores(), 8)),
          room_for_connections(arguments.max_connections, jobs),
          detail::parse_size("--max-body", arguments.max_body), text_of(arguments.tls_certificate),
          text_of(arguments.tls_key)};
}

/// What the server would need to listen beyond loopback. Empty if nothing.
std::string_view lack_of_protection(const CommonArguments& common, const HttpSettings& http,
                                    bool has_tokens) {
  if (!has_tokens) return "a token: pass --token-file, or set KILN_SERVE_TOKEN";
  if (!http.tls_key.empty() || *detail::resolved(common.runtime).remote.allow_plain_http) return "";
  return "TLS to protect its tokens: pass --tls-cert and --tls-key, or --allow-plain-http on a network that "
         "you trust";
}

/// Blocks them, also in the threads that start later.
sigset_t take_over_stop_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

void announce(const CommonArguments& common, const std::string& url, const std::string& fingerprint) {
  if (common.json) {
    fmt::print("{}\n", Json{{"url", url}, {"device", Json::parse(fingerprint)}}.dump());
  } else {
    fmt::print("serving {} at {}\n", device_text(fingerprint), url);
  }
  std::fflush(stdout);
}

}  // namespace

int serve(const CommonArguments& common, const ServeArguments& arguments) {
  const std::vector<std::string> tokens = tokens_of_clients(arguments.token_file);
  const std::size_t jobs = arguments.jobs != 0 ? arguments.jobs : std::min(available_cores(), 4);
  const HttpSettings http = http_settings(arguments, jobs);
  const std::chrono::milliseconds time_limit = detail::parse_duration("--time-limit", arguments.time_limit);
  const std::uint64_t memory_limit = detail::parse_size("--memory-limit", arguments.memory_limit);
  if (time_limit.count() == 0 || memory_limit == 0 || http.max_body_bytes == 0)
    refuse("--time-limit, --memory-limit and --max-body must be more than 0");
  Listener listener = listen_at(arguments.listen, lack_of_protection(common, http, !tokens.empty()));

  Metrics metrics;
  const RuntimeOptions options = options_of_server(common, metrics);
  ReplyCache replies(options);
  const sigset_t stop_signals = take_over_stop_signals();
  // Half of the connections stay free for hits and health checks.
  CompileQueue queue({options, time_limit, memory_limit}, jobs, arguments.queue,
                     (http.max_connections + 1) / 2, replies, metrics);
  Service service(tokens, replies, queue, metrics);
  const HttpServer server(std::move(listener.socket), http, service);
  if (options.sign_key.empty())
    warn("nothing is signed, so clients will refuse it unless they allow unsigned entries; pass --sign-key");
  announce(common, (http.tls_key.empty() ? "http://" : "https://") + listener.address, queue.fingerprint());

  int received = 0;
  sigwait(&stop_signals, &received);
  // A second signal ends the process at once.
  pthread_sigmask(SIG_UNBLOCK, &stop_signals, nullptr);
  queue.close();
  return 0;
}

}  // namespace kiln::tools
