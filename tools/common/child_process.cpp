#include "tools/common/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <utility>

#include "generator/base/fail.h"

namespace kiln::tools {
namespace {

[[noreturn]] void fail_to_start(int cause) {
  fail(ErrorCode::io, "cannot start a process: {}", std::strerror(cause));
}

// NOLINTNEXTLINE(bugprone-exception-escape): an exception must end the child, not unwind its parent's calls.
[[noreturn]] void be_child(pid_t parent, Channel channel,
                           const std::function<void(Channel&)>& body) noexcept {
  // Unlike SIGKILL, this lets the child take back its crash marks.
  if (const auto handler = std::signal(SIGTERM, SIG_DFL);
      handler != SIG_IGN)  // NOLINT(performance-no-int-to-ptr)
    std::signal(SIGTERM, handler);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != parent) _exit(1);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  body(channel);
  _exit(0);
}

}  // namespace

bool Channel::send(std::string_view message) const {
  const std::size_t size = message.size();
  const std::string framed = std::string(reinterpret_cast<const char*>(&size), sizeof size).append(message);
  for (std::string_view left = framed; !left.empty();) {
    const ssize_t count = ::send(descriptor(), left.data(), left.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) left.remove_prefix(count);
  }
  return true;
}

std::optional<std::string> Channel::receive() {
  std::optional<std::string> message;
  while (!(message = take()) && read_more()) {
  }
  return message;
}

bool Channel::is_readable(std::chrono::milliseconds wait) const {
  pollfd watched{descriptor(), POLLIN, 0};
  return poll(&watched, 1, static_cast<int>(wait.count())) > 0;
}

bool Channel::read_more() {
  std::array<char, 16 << 10> chunk{};
  const ssize_t count = read(descriptor(), chunk.data(), chunk.size());
  if (count > 0) unread_.append(chunk.data(), count);
  return count > 0 || (count < 0 && errno == EINTR);
}

std::optional<std::string> Channel::take() {
  std::size_t size = 0;
  if (unread_.size() < sizeof size) return std::nullopt;
  std::memcpy(&size, unread_.data(), sizeof size);
  if (unread_.size() - sizeof size < size) return std::nullopt;
  std::string message = unread_.substr(sizeof size, size);
  unread_.erase(0, sizeof size + size);
  return message;
}

FileDescriptor ChildProcess::connect() {
  // This process's own parent may have left it ignored, and then no child could be waited for.
  std::signal(SIGCHLD, SIG_DFL);
  std::array<int, 2> ends{-1, -1};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_to_start(errno);
  channel_ = Channel(FileDescriptor(ends[0]));
  return FileDescriptor(ends[1]);
}

ChildProcess::ChildProcess(const std::function<void(Channel&)>& body) {
  FileDescriptor far_end = connect();
  const pid_t self = getpid();
  std::fflush(nullptr);
  id_ = fork();
  if (id_ < 0) fail_to_start(errno);
  if (id_ > 0) return;
  close(channel_.descriptor());
  be_child(self, Channel(std::move(far_end)), body);
}

ChildProcess::ChildProcess(const std::vector<const char*>& arguments,
                           const std::vector<const char*>& environment)
    : leads_group_(true) {
  const FileDescriptor far_end = connect();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, far_end.get(), STDIN_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  const int fault = posix_spawn(&id_, "/proc/self/exe", &actions, &attributes,
                                const_cast<char**>(arguments.data()), const_cast<char**>(environment.data()));
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (fault != 0) fail_to_start(fault);
}

Channel ChildProcess::connect_to_parent() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
  FileDescriptor socket(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  dup2(FileDescriptor(open("/dev/null", O_RDONLY)).get(), STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  return Channel(std::move(socket));
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a short text is allocated.
ChildProcess::~ChildProcess() {
  if (has_ended()) return;
  kill(id_, SIGTERM);
  // With no events asked for, this returns when the child's end closes.
  pollfd watched{channel_.descriptor(), 0, 0};
  poll(&watched, 1, 1000);
  stop();
}

std::string ChildProcess::stop() {
  if (has_ended()) return "";
  // A group also holds the linkers that a driver runs.
  kill(leads_group_ ? -id_ : id_, SIGKILL);
  int status = 0;
  while (waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  id_ = 0;
  if (WIFSIGNALED(status)) return strsignal(WTERMSIG(status));
  return fmt::format("exit status {}", WEXITSTATUS(status));
}

}  // namespace kiln::tools
