// The little of libmicrohttpd that the service needs. A few threads serve all connections, and a request that
// waits for its answer holds none.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tools/common/file_descriptor.h"

struct MHD_Daemon;

namespace kiln::tools {

using SharedText = std::shared_ptr<const std::string>;

struct Request {
  std::string method;
  std::string path;
  std::string authorization;
  std::string body = {};
};

struct Reply {
  /// One line of plain text.
  static Reply text(unsigned status, const std::string& line);

  unsigned status;
  SharedText body;
  const char* caching = "no-store";
  const char* type = "application/octet-stream";
};

/// To be called once, on any thread.
using Respond = std::function<void(Reply)>;

/// Called on several threads at once.
class Handler {
 public:
  Handler() = default;
  Handler(const Handler&) = delete;
  Handler& operator=(const Handler&) = delete;
  virtual ~Handler() = default;

  /// May refuse a request before its body is read.
  virtual std::optional<Reply> screen(const Request& request) = 0;
  /// If it throws, it must not respond.
  virtual void handle(const Request& request, const Respond& respond) = 0;
  virtual void count(const Request& request, const Reply& reply) = 0;
};

struct HttpSettings {
  std::size_t threads;
  std::size_t max_connections;
  std::uint64_t max_body_bytes;
  /// PEM text. Both are empty for plain HTTP.
  std::string tls_certificate;
  std::string tls_key;
};

class HttpServer {
 public:
  HttpServer(FileDescriptor listening, HttpSettings settings, Handler& handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  /// The handler must have responded to every request, and respond to further ones at once.
  /// Replies get two seconds to go out.
  ~HttpServer();

 private:
  struct Exchange;

  const HttpSettings settings_;
  Handler& handler_;
  std::atomic<int> exchanges_ = 0;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace kiln::tools
