// A runtime's options, set from text and callbacks.
#include <array>
#include <atomic>
#include <charconv>
#include <exception>

#include "generator/base/names.h"
#include "runtime/bindings/c/boundary.h"
#include "runtime/bindings/c/handles.h"
#include "runtime/core/setting_text.h"

namespace kiln::c {
namespace {

/// The text for one option, which it reads as that option's type.
struct Setting {
  void store(std::string& option) const { option = value; }
  void store(std::filesystem::path& option) const { option = value; }
  void store(bool& option) const { option = detail::parse_switch(key, value); }
  void store(std::chrono::milliseconds& option) const { option = detail::parse_duration(key, value); }

  template <std::integral Number>
  void store(Number& option) const {
    Number number = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    if (error != std::errc{} || end != value.data() + value.size() || value.starts_with('-'))
      refuse("{} is \"{}\"; expected a whole number, 0 or more", key, excerpt(value));
    option = number;
  }

  template <typename Item>
  void store(std::vector<Item>& option) const {
    if (value.empty()) return option.clear();
    option.emplace_back(value);
  }

  template <typename Value>
  void store(std::optional<Value>& option) const {
    Value changed = option.value_or(Value{});
    store(changed);
    option = std::move(changed);
  }

  std::string_view key;
  std::string_view value;
};

struct OptionKey {
  std::string_view name;
  void (*set)(RuntimeOptions& options, const Setting& setting);
};

// clang-format off
#define KILN_KEY(field) \
  OptionKey{#field, [](RuntimeOptions& options, const Setting& setting) { setting.store(options.field); }}
#define KILN_SIZE_KEY(field) \
  OptionKey{#field, [](RuntimeOptions& options, const Setting& setting) { \
    options.field = detail::parse_size(setting.key, setting.value); }}
constexpr std::array option_keys{
    KILN_KEY(device), KILN_KEY(threads),
    KILN_KEY(cache), KILN_KEY(use_disk_cache), KILN_SIZE_KEY(cache_max_bytes), KILN_KEY(bundles),
    KILN_KEY(may_compile), KILN_KEY(record),
    KILN_KEY(always_specialize), KILN_KEY(max_variants), KILN_SIZE_KEY(max_variant_bytes),
    KILN_KEY(trust_keys), KILN_KEY(sign_key), KILN_KEY(allow_unsigned),
    KILN_KEY(remote.url), KILN_KEY(remote.token), KILN_KEY(remote.token_file), KILN_KEY(remote.ca_file),
    KILN_KEY(remote.timeout), KILN_KEY(remote.compile_timeout), KILN_KEY(remote.pause), KILN_KEY(remote.uploads),
    KILN_KEY(remote.allow_plain_http),
    KILN_KEY(remote.s3.endpoint), KILN_KEY(remote.s3.region), KILN_KEY(remote.s3.access_key_id),
    KILN_KEY(remote.s3.secret_access_key), KILN_KEY(remote.s3.session_token)};
// clang-format on
#undef KILN_KEY
#undef KILN_SIZE_KEY

const OptionKey& find_option(std::string_view key) {
  std::vector<std::string_view> names(option_keys.size());
  std::ranges::transform(option_keys, names.begin(), &OptionKey::name);
  return option_keys.at(find_name("option", key, names));
}

void call_log(kiln_log_callback callback, void* user, const LogEntry& entry) {
  static_assert(static_cast<int>(LogEntry::Kind::remote_hit) == KILN_LOG_REMOTE_HIT);
  const kiln_descriptor descriptor{entry.descriptor};
  const kiln_log_entry view{static_cast<kiln_log_kind>(entry.kind), entry.in_background, &descriptor,
                            entry.kernels, entry.seconds};
  callback(user, &view);
}

void call_warning(kiln_warning_callback callback, void* user, std::string_view message) {
  callback(user, std::string(message).c_str());
}

void call_progress(kiln_progress_callback callback, void* user, const CompileProgress& progress) {
  callback(user, progress.done, progress.total, progress.in_background);
}

/// A task's exception is kept and thrown afterwards, as it must not unwind through the caller's C code.
void call_parallel_for(kiln_parallel_for_callback callback, void* user, std::size_t count,
                       const std::function<void(std::size_t)>& task) {
  struct Tasks {
    const std::function<void(std::size_t)>& run;
    std::atomic<bool> has_failed = false;
    std::exception_ptr error = {};
  } tasks{task};
  const auto run_one = [](void* context, std::size_t index) noexcept {
    Tasks& all = *static_cast<Tasks*>(context);
    try {
      all.run(index);
    } catch (...) {
      if (!all.has_failed.exchange(true)) all.error = std::current_exception();
    }
  };
  callback(user, count, run_one, &tasks);
  if (tasks.error) std::rethrow_exception(tasks.error);
}

template <auto call, typename Function, typename Callback>
kiln_status set_callback(kiln_options* options, Function RuntimeOptions::*option, Callback callback,
                         void* user, kiln_release_callback release) {
  return guarded([&] {
    const std::shared_ptr<void> owner(user, [release](void* data) {
      if (release != nullptr) release(data);
    });
    Function function;
    if (callback != nullptr)
      function = [callback, owner](const auto&... arguments) { call(callback, owner.get(), arguments...); };
    required(options, "options").value.*option = std::move(function);
  });
}

}  // namespace
}  // namespace kiln::c

using namespace kiln::c;

kiln_status kiln_options_create(kiln_options** options) {
  return give(options, "options", [] { return kiln::RuntimeOptions{}; });
}

void kiln_options_release(kiln_options* options) {
  delete options;
}

kiln_status kiln_options_set(kiln_options* options, const char* key, const char* value) {
  return guarded([&] {
    const OptionKey& option = find_option(&required(key, "key"));
    option.set(required(options, "options").value, {option.name, &required(value, "value")});
  });
}

kiln_status kiln_options_on_log(kiln_options* options, kiln_log_callback callback, void* user,
                                kiln_release_callback release) {
  return set_callback<call_log>(options, &kiln::RuntimeOptions::on_log, callback, user, release);
}

kiln_status kiln_options_on_warning(kiln_options* options, kiln_warning_callback callback, void* user,
                                    kiln_release_callback release) {
  return set_callback<call_warning>(options, &kiln::RuntimeOptions::on_warning, callback, user, release);
}

kiln_status kiln_options_on_progress(kiln_options* options, kiln_progress_callback callback, void* user,
                                     kiln_release_callback release) {
  return set_callback<call_progress>(options, &kiln::RuntimeOptions::on_progress, callback, user, release);
}

kiln_status kiln_options_parallel_for(kiln_options* options, kiln_parallel_for_callback callback, void* user,
                                      kiln_release_callback release) {
  return set_callback<call_parallel_for>(options, &kiln::RuntimeOptions::parallel_for, callback, user,
                                         release);
}
