#include "runtime/settings.h"

#include <cstdlib>

#include <fmt/format.h>

namespace kiln {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

std::filesystem::path default_cache_path() {
  if (const std::string file = environment("KILN_CACHE"); !file.empty()) return file;
  // The XDG specification says to ignore a relative path.
  std::filesystem::path base = environment("XDG_CACHE_HOME");
  if (!base.is_absolute()) base = std::filesystem::path(environment("HOME")) / ".cache";
  return base.is_absolute() ? base / "kiln" / "kernels.db" : "";
}

RuntimeOptions detail::resolved(RuntimeOptions options) {
  if (options.device.empty()) options.device = environment("KILN_DEVICE");
  if (options.device.empty()) options.device = "auto";
  if (options.cache.empty()) options.cache = default_cache_path();
  if (!options.on_warning) {
    options.on_warning = [](std::string_view message) {
      std::fputs(fmt::format("kiln: warning: {}\n", message).c_str(), stderr);
    };
  }
  return options;
}

}  // namespace kiln
