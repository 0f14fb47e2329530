#include "tools/common/child_messages.h"

#include <poll.h>

#include <csignal>
#include <deque>

#include <nlohmann/json.hpp>

namespace kiln::tools {

std::string encode_message(const Json& message) {
  std::string bytes;
  Json::to_cbor(message, bytes);
  return bytes;
}

Json decode_message(const std::string& bytes) {
  return Json::from_cbor(bytes);
}

Json error_message(const Error& error) {
  return {{"failure", error.what()}, {"code", error.code()}};
}

std::optional<Error> error_in(const Json& message) {
  if (!message.contains("failure")) return std::nullopt;
  return Error(message.at("code").get<ErrorCode>(), message.at("failure").get<std::string>());
}

void run_children(std::size_t count, const std::function<void(const Send&)>& body,
                  const std::function<void(std::size_t child, const Json&)>& on_message,
                  const std::function<void(std::size_t child, const std::string&)>& on_end,
                  const std::function<bool()>& is_overdue) {
  const auto run_body = [&](Channel& parent) {
    const Send send = [&](const Json& message) {
      if (!parent.send(encode_message(message))) _exit(1);
    };
    body(send);
    // The exit status cannot say that the body returned, as a driver may call exit(0).
    send(nullptr);
  };
  std::deque<ChildProcess> children;
  std::vector<pollfd> sockets;
  try {
    while (children.size() < count)
      sockets.push_back({children.emplace_back(run_body).channel().descriptor(), POLLIN, 0});
  } catch (const Error&) {
    // Those that have started can do all the work.
    if (children.empty()) throw;
  }

  std::vector<bool> has_returned(children.size());
  for (std::size_t running = children.size(); running > 0;) {
    const int ready = poll(sockets.data(), sockets.size(), is_overdue ? 100 : -1);
    for (std::size_t i = 0; ready > 0 && i < sockets.size(); ++i) {
      if (sockets[i].revents == 0) continue;
      Channel& channel = children[i].channel();
      const bool is_open = channel.read_more();
      while (const std::optional<std::string> bytes = channel.take()) {
        const Json message = decode_message(*bytes);
        has_returned[i] = message.is_null();
        if (!has_returned[i]) on_message(i, message);
      }
      if (is_open) continue;
      sockets[i].fd = -1;
      --running;
      const std::string end = children[i].stop();
      on_end(i, has_returned[i] ? "" : end);
    }
    // Messages go first: if this process was held up, they may say that the children went on.
    if (running == 0 || !is_overdue || !is_overdue()) continue;
    for (const ChildProcess& child : children) {
      if (!child.has_ended()) kill(child.id(), SIGKILL);
    }
  }
}

}  // namespace kiln::tools
