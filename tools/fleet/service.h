#pragma once

#include <set>

#include "tools/fleet/compile_queue.h"

namespace kiln::tools {

/// The routes of `kiln serve`.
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
