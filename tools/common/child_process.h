// The one way in which Kiln's programs start a process, talk to it and end it.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/common/file_descriptor.h"

namespace kiln::tools {

/// One end of a socket between a parent and its child. It carries whole messages of any bytes.
class Channel {
 public:
  explicit Channel(FileDescriptor socket) : socket_(std::move(socket)) {}

  int descriptor() const { return socket_.get(); }
  /// False if the other end has gone.
  bool send(std::string_view message) const;
  /// Waits for a message. Nothing if the other end has gone.
  std::optional<std::string> receive();

  // These let a caller wait with a time limit, or for several channels.
  /// Whether read_more would return at once.
  bool is_readable(std::chrono::milliseconds wait) const;
  /// Waits for more bytes. False if the other end has gone.
  bool read_more();
  /// Nothing until a message is whole.
  std::optional<std::string> take();

 private:
  FileDescriptor socket_;
  std::string unread_;
};

/// A child does not outlive the thread that started it. Its standard output goes to standard error, so that a
/// driver's chatter stays out of the results.
class ChildProcess {
 public:
  /// Forks, and runs `body` in the child. The caller must not have opened OpenCL. The child shares the
  /// terminal's signals, and gets SIGTERM when its parent goes.
  explicit ChildProcess(const std::function<void(Channel&)>& body);
  /// Starts this program anew, so that the child has none of the parent's memory. Both lists end with null.
  /// The child must call connect_to_parent. It has its own process group, which the terminal's Ctrl-C spares.
  ChildProcess(const std::vector<const char*>& arguments, const std::vector<const char*>& environment);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  /// Asks the child to end, and kills it after a second.
  ~ChildProcess();

  /// For a child that was started anew. It closes the other files that it has inherited.
  static Channel connect_to_parent();

  Channel& channel() { return channel_; }
  const Channel& channel() const { return channel_; }
  pid_t id() const { return id_; }
  bool has_ended() const { return id_ == 0; }
  /// Kills it if it is still running, and returns how it ended, such as "Segmentation fault" or "exit status
  /// 0".
  std::string stop();

 private:
  /// Makes the channel, and returns the child's end.
  FileDescriptor connect();

  Channel channel_{FileDescriptor()};
  pid_t id_ = 0;
  bool leads_group_ = false;
};

}  // namespace kiln::tools
