// A store or a `kiln serve` that a runtime asks before it compiles.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>

namespace kiln {

/// For an `s3://` URL. What is empty comes from the variable named. Profiles and instance roles are not read.
/// Grant `s3:ListBucket`, or S3 answers a miss with 403, which counts as a fault.
struct S3Options {
  std::string endpoint = {};  ///< `$AWS_ENDPOINT_URL_S3` or `$AWS_ENDPOINT_URL`, else Amazon's.
  std::string region = {};    ///< `$AWS_REGION` or `$AWS_DEFAULT_REGION`, else `us-east-1`.
  /// `$AWS_ACCESS_KEY_ID`, and then the other two from `$AWS_SECRET_ACCESS_KEY` and `$AWS_SESSION_TOKEN`.
  /// Without any, requests are not signed.
  std::string access_key_id = {};
  std::string secret_access_key = {};
  std::string session_token = {};
};

/// A store may be any web server that gives 404 for a missing entry. Kiln follows no redirects, and never
/// deletes from a store. If the remote fails, the op is compiled on the device, with one warning for a
/// runtime and one more for the first bad entry.
struct RemoteOptions {
  /// `https://`, `http://` or `s3://BUCKET/PREFIX`, or empty for no remote. By default `$KILN_REMOTE`.
  std::optional<std::string> url = {};
  /// A bearer token, or a file that holds one. If both are empty, `$KILN_REMOTE_TOKEN` or
  /// `$KILN_REMOTE_TOKEN_FILE`.
  std::string token = {};
  std::filesystem::path token_file = {};
  /// The certificate authorities to trust in place of the system's, as a PEM file or a folder of them. If
  /// empty, `$KILN_REMOTE_CA_FILE`.
  std::filesystem::path ca_file = {};
  /// For each request, and ten times this for an upload. By default `$KILN_REMOTE_TIMEOUT`, else 3 s.
  std::optional<std::chrono::milliseconds> timeout = {};
  /// For a compile by `kiln serve`; 0 asks for none. By default `$KILN_REMOTE_COMPILE_TIMEOUT`, else 15 s.
  std::optional<std::chrono::milliseconds> compile_timeout = {};
  /// How long a remote is left alone after a first fault. By default `$KILN_REMOTE_PAUSE`, else 60 s. It
  /// doubles with each further fault, up to 16 times its length, and up to a quarter is added at random. It
  /// belongs to the runtime, so a new process asks again.
  std::optional<std::chrono::milliseconds> pause = {};
  /// Whether to send new kernels to the store, in the background. By default, if `$KILN_REMOTE_UPLOAD` is 1.
  /// The runtime's end waits for them for one timeout at most.
  std::optional<bool> uploads = {};
  S3Options s3 = {};
  /// Whether the token or the S3 credentials may go over `http://` to another machine. By default, if
  /// `$KILN_ALLOW_PLAIN_HTTP` is 1. Otherwise the runtime warns and asks without them, unless the host is
  /// `localhost`, `[::1]` or an address such as `127.0.0.1`. libcurl's proxy variables apply, except to those
  /// hosts and to credentials over `http://`.
  std::optional<bool> allow_plain_http = {};
};

}  // namespace kiln
