// Requests to one endpoint through libcurl, several at a time, over connections that stay open.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "cache/entry.h"
#include "cache/remote/endpoint.h"
#include "cache/remote/throttle.h"

namespace kiln::cache {

/// `kiln serve` sends this with every response. On a 404, it tells a client that it may ask for a compile.
inline constexpr const char* service_header = "Kiln-Service";

struct HttpRequest {
  enum class Method { get, put, post };

  std::string path;
  std::chrono::milliseconds timeout;  ///< For all of it, from when its turn comes.
  std::size_t max_bytes;              ///< Of a successful response.
  Method method = Method::get;
  std::string_view body = {};
  const char* cache_control = nullptr;  ///< For a store to keep with the body.
};

struct HttpResponse {
  long status = 0;  ///< 0 unless a whole response came.
  std::string body;
  bool is_from_service = false;
  bool is_too_long = false;
  std::string fault;  ///< Empty for a status of success. Fit for a message.
};

/// Thread-safe.
class HttpClient {
 public:
  HttpClient(Endpoint endpoint, RetryPolicy retrying)
      : endpoint_(std::move(endpoint)), retrying_(std::move(retrying)) {}

  const Endpoint& endpoint() const { return endpoint_; }

  /// Gives `take` each response with its request's position. When that returns false, the rest are dropped.
  /// Throws CacheError if libcurl cannot be used, or if it is cancelled.
  void exchange(const std::vector<HttpRequest>& requests, const IsCancelled& is_cancelled,
                const std::function<bool(std::size_t, HttpResponse)>& take);

 private:
  /// A libcurl multi handle, which keeps connections.
  using Connections = std::shared_ptr<void>;
  Connections borrow();

  const Endpoint endpoint_;
  const RetryPolicy retrying_;
  std::mutex mutex_;
  std::vector<Connections> idle_;
};

}  // namespace kiln::cache
