#pragma once

#include <set>

#include "tools/fleet/compile_queue.h"

namespace kiln::tools {

/// The routes of `kiln serve`. All but /healthz need a token, if the server has any.
///
/// GET /v1/...       As a store. A 404 with the header Kiln-Service tells a client that it may post.
/// POST /v1/compile  Takes {"descriptor": ..., "device": ...}, and optionally the kernel "abi" version. The
///                   device is an item of `kiln devices --json`. The reply is the record, then the binary.
/// GET /healthz      200, or 503 during a shutdown.
/// GET /metrics      Prometheus text, with help for each metric.
///
/// The body of a refusal explains it:
/// 400, 411, 413  The request is bad, has no length, or is too large.
/// 401            The token is missing or wrong.
/// 409            The server has another chip, driver, word size or kernel ABI version.
/// 429            The queue is full, or half of the connections wait for compiles.
/// 500            The compile failed, or its worker died. The server also logs that.
/// 503            The server is shutting down.
class Service final : public Handler {
 public:
  /// With no tokens, anyone may ask.
  Service(const std::vector<std::string>& tokens, ReplyCache& replies, CompileQueue& queue, Metrics& metrics);

  std::optional<Reply> screen(const Request& request) override;
  void handle(const Request& request, const Respond& respond) override;
  void count(const Request& request, const Reply& reply) override;

 private:
  bool admits(std::string_view authorization) const;
  Reply get(std::string_view path);
  void compile(const std::string& body, const Respond& respond);

  /// Digests are compared in place of the tokens, so that the time of a comparison gives no token away.
  std::set<std::string> token_digests_;
  ReplyCache& replies_;
  CompileQueue& queue_;
  Metrics& metrics_;
};

}  // namespace kiln::tools
