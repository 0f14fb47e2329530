#include "runtime/bindings/onnxruntime/settings.h"

#include <charconv>

#include <onnxruntime_session_options_config_keys.h>

#include "generator/base/names.h"
#include "runtime/core/setting_text.h"
#include "runtime/core/settings.h"

namespace kiln::provider {
namespace {

template <typename Number>
Number parse_number(std::string_view name, std::string_view text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end())
    refuse("{} must be a whole number, not \"{}\"", name, excerpt(text));
  return number;
}

/// Returns whether the option is the runtime's.
bool set_runtime_option(RuntimeOptions& options, std::string_view name, const std::string& text) {
  if (name == "cache")
    options.cache = text;
  else if (name == "use_disk_cache")
    options.use_disk_cache = detail::parse_switch(name, text);
  else if (name == "cache_max_bytes")
    options.cache_max_bytes = detail::parse_size(name, text);
  else if (name == "bundles")
    options.bundles = detail::parse_paths<std::filesystem::path>(text);
  else if (name == "may_compile")
    options.may_compile = detail::parse_switch(name, text);
  else if (name == "remote")
    options.remote.url = text;
  else if (name == "trust_keys")
    options.trust_keys = detail::parse_paths<std::string>(text);
  else if (name == "sign_key")
    options.sign_key = text;
  else if (name == "allow_unsigned")
    options.allow_unsigned = detail::parse_switch(name, text);
  else if (name == "threads")
    options.threads = parse_number<int>(name, text);
  else
    return false;
  return true;
}

void set_model_option(ModelOptions& options, std::string_view name, const std::string& text) {
  if (name == "seed") {
    options.seed = parse_number<std::uint64_t>(name, text);
  } else if (name == "precision") {
    if (text != "f32" && text != "f16") refuse("the precision must be f32 or f16, not \"{}\"", excerpt(text));
    options.precision = text == "f16" ? Precision::f16 : Precision::f32;
  } else {
    refuse(
        "{} has no option \"{}\"; {}", provider_name, excerpt(name),
        suggestion(name, {"precision", "seed", "cache", "use_disk_cache", "cache_max_bytes", "bundles",
                          "may_compile", "remote", "trust_keys", "sign_key", "allow_unsigned", "threads"}));
  }
}

}  // namespace

Settings::Settings(const OrtSessionOptions* session) {
  constexpr std::string_view prefix = "ep.kilnexecutionprovider.";
  OrtKeyValuePairs* pairs = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(session, &pairs));
  std::unordered_map<std::string, std::string> entries = Ort::KeyValuePairs(pairs).GetKeyValuePairs();
  for (const auto& [key, text] : entries) {
    if (!key.starts_with(prefix)) continue;
    const std::string name = key.substr(prefix.size());
    if (set_runtime_option(runtime, name, text)) {
      runtime_key[name] = text;
    } else {
      set_model_option(model, name, text);
    }
  }
  runtime = detail::resolved(std::move(runtime));
  has_fallback = entries[kOrtSessionOptionsDisableCPUEPFallback] != "1";
  writes_compiled_model = entries[kOrtSessionOptionEpContextEnable] == "1";
  node_prefix = entries[kOrtSessionOptionEpContextNodeNamePrefix];
}

}  // namespace kiln::provider
