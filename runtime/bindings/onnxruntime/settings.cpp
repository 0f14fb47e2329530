#include "runtime/bindings/onnxruntime/settings.h"

#include <array>
#include <charconv>

#include <onnxruntime_session_options_config_keys.h>

#include "generator/base/names.h"
#include "runtime/core/setting_text.h"
#include "runtime/core/settings.h"

namespace kiln::provider {
namespace {

using detail::parse_paths;
using detail::parse_size;
using detail::parse_switch;

Precision parse_precision(std::string_view text) {
  if (text != "f32" && text != "f16") refuse("the precision must be f32 or f16, not \"{}\"", excerpt(text));
  return text == "f16" ? Precision::f16 : Precision::f32;
}

template <typename Number>
Number parse_number(std::string_view name, std::string_view text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end())
    refuse("{} must be a whole number, not \"{}\"", name, excerpt(text));
  return number;
}

using Setter = void (*)(Settings&, std::string_view name, const std::string& text);

// clang-format off
constexpr auto setters = std::to_array<std::pair<std::string_view, Setter>>({
    {"precision", [](Settings& to, auto /*name*/, auto& text) { to.model.precision = parse_precision(text); }},
    {"seed", [](Settings& to, auto name, auto& text) { to.model.seed = parse_number<std::uint64_t>(name, text); }},
    {"cache", [](Settings& to, auto /*name*/, auto& text) { to.runtime.cache = text; }},
    {"use_disk_cache", [](Settings& to, auto name, auto& text) { to.runtime.use_disk_cache = parse_switch(name, text); }},
    {"cache_max_bytes", [](Settings& to, auto name, auto& text) { to.runtime.cache_max_bytes = parse_size(name, text); }},
    {"bundles", [](Settings& to, auto /*name*/, auto& text) { to.runtime.bundles = parse_paths<std::filesystem::path>(text); }},
    {"may_compile", [](Settings& to, auto name, auto& text) { to.runtime.may_compile = parse_switch(name, text); }},
    {"remote", [](Settings& to, auto /*name*/, auto& text) { to.runtime.remote.url = text; }},
    {"trust_keys", [](Settings& to, auto /*name*/, auto& text) { to.runtime.trust_keys = parse_paths<std::string>(text); }},
    {"sign_key", [](Settings& to, auto /*name*/, auto& text) { to.runtime.sign_key = text; }},
    {"allow_unsigned", [](Settings& to, auto name, auto& text) { to.runtime.allow_unsigned = parse_switch(name, text); }},
    {"threads", [](Settings& to, auto name, auto& text) { to.runtime.threads = parse_number<int>(name, text); }},
});
// clang-format on

Setter setter_of(std::string_view name) {
  std::vector<std::string_view> names;
  for (const auto& [known, setter] : setters) {
    if (known == name) return setter;
    names.push_back(known);
  }
  refuse("{} has no option \"{}\"; {}", provider_name, excerpt(name), suggestion(name, names));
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
    setter_of(name)(*this, name, text);
    if (name != "precision" && name != "seed") runtime_key[name] = text;
  }
  runtime = detail::resolved(std::move(runtime));
  has_fallback = entries[kOrtSessionOptionsDisableCPUEPFallback] != "1";
  writes_compiled_model = entries[kOrtSessionOptionEpContextEnable] == "1";
  node_prefix = entries[kOrtSessionOptionEpContextNodeNamePrefix];
}

}  // namespace kiln::provider
