#include "runtime/bindings/python/core/options.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace kiln::python {
namespace {

namespace nb = nanobind;

class OptionReader {
 public:
  explicit OptionReader(nb::dict given) : given_(std::move(given)) {}

  template <typename Value>
  bool operator()(const char* key, Value& option) const {
    if (!given_.contains(key) || given_[key].is_none()) return false;
    const nb::object value = given_[key];
    if (nb::try_cast(value, option)) return true;
    // The message leaves out the value, which may be a secret.
    const std::string message = std::string(key) + " cannot be this " + nb::inst_name(value).c_str() +
                                "; help(kiln.Runtime) and help(kiln.Remote) give the types";
    throw nb::type_error(message.c_str());
  }

  template <typename Value>
  void operator()(const char* key, std::optional<Value>& option) const {
    if (Value value{}; (*this)(key, value)) option = std::move(value);
  }

  void operator()(const char* key, std::optional<std::chrono::milliseconds>& option) const {
    double seconds = 0;
    if (!(*this)(key, seconds)) return;
    if (!(seconds >= 0 && seconds <= 1e9))
      throw Error(ErrorCode::invalid_argument, std::string(key) + " must be from 0 to 1e9 seconds");
    option = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
  }

 private:
  nb::dict given_;
};

}  // namespace

RuntimeOptions read_options(const nb::dict& given) {
  const OptionReader read(given);
  RuntimeOptions options;
  read("device", options.device);
  read("cache", options.cache);
  read("use_disk_cache", options.use_disk_cache);
  read("cache_max_bytes", options.cache_max_bytes);
  read("bundles", options.bundles);
  read("may_compile", options.may_compile);
  read("always_specialize", options.always_specialize);
  read("max_variants", options.max_variants);
  read("max_variant_bytes", options.max_variant_bytes);
  read("record", options.record);
  read("threads", options.threads);
  read("trust_keys", options.trust_keys);
  read("sign_key", options.sign_key);
  read("allow_unsigned", options.allow_unsigned);

  RemoteOptions& remote = options.remote;
  read("url", remote.url);
  read("token", remote.token);
  read("token_file", remote.token_file);
  read("ca_file", remote.ca_file);
  read("timeout", remote.timeout);
  read("compile_timeout", remote.compile_timeout);
  read("pause", remote.pause);
  read("uploads", remote.uploads);
  read("allow_plain_http", remote.allow_plain_http);
  read("s3_endpoint", remote.s3.endpoint);
  read("s3_region", remote.s3.region);
  read("s3_access_key_id", remote.s3.access_key_id);
  read("s3_secret_access_key", remote.s3.secret_access_key);
  read("s3_session_token", remote.s3.session_token);
  return options;
}

}  // namespace kiln::python
