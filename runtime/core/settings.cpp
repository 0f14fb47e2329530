#include "runtime/core/settings.h"

#ifdef __ANDROID__
#include <android/log.h>
#endif

#include <algorithm>
#include <array>

#include "generator/base/fail.h"
#include "runtime/core/environment.h"
#include "runtime/core/setting_text.h"

namespace kiln {
namespace {

using detail::environment;

bool is_switched_on(const char* name) {
  const std::string value = environment(name);
  return !value.empty() && detail::parse_switch(name, value);
}

void fill(std::string& setting, std::initializer_list<const char*> variables, const char* otherwise = "") {
  for (const char* variable : variables) {
    if (setting.empty()) setting = environment(variable);
  }
  if (setting.empty()) setting = otherwise;
}

void fill(std::optional<std::chrono::milliseconds>& setting, const char* variable, const char* otherwise) {
  constexpr std::chrono::milliseconds longest = std::chrono::hours(24);
  std::string text;
  fill(text, {variable}, otherwise);
  setting = std::clamp(setting ? *setting : detail::parse_duration(variable, text), {}, longest);
}

void resolve_remote(RemoteOptions& remote) {
  if (!remote.url) remote.url = environment("KILN_REMOTE");
  if (remote.token.empty() && remote.token_file.empty()) {
    remote.token = environment("KILN_REMOTE_TOKEN");
    remote.token_file = environment("KILN_REMOTE_TOKEN_FILE");
  }
  if (remote.ca_file.empty()) remote.ca_file = environment("KILN_REMOTE_CA_FILE");
  fill(remote.timeout, "KILN_REMOTE_TIMEOUT", "3");
  if (remote.timeout->count() == 0)
    refuse("the remote's timeout (KILN_REMOTE_TIMEOUT) must be at least 1 ms");
  fill(remote.compile_timeout, "KILN_REMOTE_COMPILE_TIMEOUT", "15");
  fill(remote.pause, "KILN_REMOTE_PAUSE", "60");
  if (!remote.uploads) remote.uploads = is_switched_on("KILN_REMOTE_UPLOAD");
  if (!remote.allow_plain_http) remote.allow_plain_http = is_switched_on("KILN_ALLOW_PLAIN_HTTP");
  S3Options& s3 = remote.s3;
  fill(s3.endpoint, {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  fill(s3.region, {"AWS_REGION", "AWS_DEFAULT_REGION"}, "us-east-1");
  if (!s3.access_key_id.empty()) return;
  s3.access_key_id = environment("AWS_ACCESS_KEY_ID");
  fill(s3.secret_access_key, {"AWS_SECRET_ACCESS_KEY"});
  fill(s3.session_token, {"AWS_SESSION_TOKEN"});
}

void print_log_entry(const LogEntry& entry) {
  constexpr std::array kinds{"cache hit", "bundle hit", "miss", "compiled", "remote hit"};
  const std::string line = fmt::format(
      "kiln: {} in {:.1f} ms{}: {}\n", kinds.at(static_cast<int>(entry.kind)), entry.seconds * 1e3,
      entry.in_background ? ", in the background" : "", entry.descriptor.json());
  std::fputs(line.c_str(), stderr);
}

void print_warning(std::string_view message) {
  std::fputs(fmt::format("kiln: warning: {}\n", message).c_str(), stderr);
#ifdef __ANDROID__
  // An app's standard error leads nowhere.
  __android_log_write(ANDROID_LOG_WARN, "kiln", std::string(message).c_str());
#endif
}

}  // namespace

std::filesystem::path detail::home_cache_path() {
  // The XDG specification says to ignore a relative path.
  std::filesystem::path base = environment("XDG_CACHE_HOME");
  if (!base.is_absolute()) base = std::filesystem::path(environment("HOME")) / ".cache";
  return base.is_absolute() ? base / "kiln" / "kernels.db" : "";
}

std::filesystem::path default_cache_path() {
  const std::string file = environment("KILN_CACHE");
  return file.empty() ? detail::home_cache_path() : std::filesystem::path(file);
}

RuntimeOptions detail::resolved(RuntimeOptions options) {
  fill(options.device, {"KILN_DEVICE"}, "auto");
  if (options.cache.empty()) options.cache = default_cache_path();
  if (!options.cache_max_bytes) {
    const std::string size = environment("KILN_CACHE_MAX_SIZE");
    options.cache_max_bytes = parse_size("KILN_CACHE_MAX_SIZE", size.empty() ? "512M" : size);
  }
  if (!options.bundles)
    options.bundles = parse_paths<std::filesystem::path>(environment("KILN_SYSTEM_CACHE"));
  if (!options.may_compile) options.may_compile = !is_switched_on("KILN_NO_COMPILE");
  if (!options.always_specialize) options.always_specialize = is_switched_on("KILN_ALWAYS_SPECIALIZE");
  if (options.record.empty()) options.record = environment("KILN_RECORD");
  resolve_remote(options.remote);
  if (!options.trust_keys) options.trust_keys = parse_paths<std::string>(environment("KILN_TRUST_KEY"));
  fill(options.sign_key, {"KILN_SIGN_KEY"});
  if (!options.allow_unsigned) options.allow_unsigned = is_switched_on("KILN_ALLOW_UNSIGNED");
  if (!options.on_log && is_switched_on("KILN_LOG")) options.on_log = print_log_entry;
  if (!options.on_warning) options.on_warning = print_warning;
  return options;
}

}  // namespace kiln
