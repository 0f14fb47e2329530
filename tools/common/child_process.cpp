#include "tools/common/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <utility>

#include <nlohmann/json.hpp>

#include "generator/base/fail.h"
#include "tools/common/json_lines.h"

namespace kiln::tools {
namespace {

// NOLINTNEXTLINE(bugprone-exception-escape): an exception must end the child, not unwind its parent's calls.
[[noreturn]] void be_child(pid_t parent, int pipe, const std::function<void(const Send&)>& body) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  // A driver's chatter must not end up among the results.
  dup2(STDERR_FILENO, STDOUT_FILENO);
  body([pipe](const Json& message) {
    if (!write_json_line(pipe, message)) _exit(1);
  });
  write_json_line(pipe, nullptr);
  _exit(0);
}

}  // namespace

std::string wait_for_end(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (WIFSIGNALED(status)) return strsignal(WTERMSIG(status));
  return fmt::format("exit status {}", WEXITSTATUS(status));
}

void run_children(std::size_t count, const std::function<void(const Send&)>& body,
                  const std::function<void(std::size_t child, const Json&)>& on_message,
                  const std::function<void(std::size_t child, const std::string&)>& on_end,
                  const std::function<bool()>& is_overdue) {
  std::vector<pid_t> children;
  std::vector<pollfd> pipes;
  const pid_t self = getpid();
  std::fflush(nullptr);
  // A parent may have left it ignored, and then no child's end could be told.
  std::signal(SIGCHLD, SIG_DFL);
  while (children.size() < count) {
    std::array<int, 2> ends{-1, -1};
    const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) be_child(self, ends[1], body);
    if (child < 0 && children.empty()) fail(ErrorCode::io, "cannot start a worker: {}", std::strerror(errno));
    close(ends[1]);
    if (child < 0) {
      close(ends[0]);
      break;
    }
    children.push_back(child);
    pipes.push_back({ends[0], POLLIN, 0});
  }

  std::vector<JsonLineReader> readers(children.size());
  // A null says so. The exit status cannot, as a driver may call exit(0).
  std::vector<bool> has_returned(children.size());
  for (std::size_t running = children.size(); running > 0;) {
    const int ready = poll(pipes.data(), pipes.size(), is_overdue ? 100 : -1);
    if (ready < 0) continue;
    for (std::size_t i = 0; i < pipes.size(); ++i) {
      if (pipes[i].revents == 0) continue;
      const bool is_open = readers[i].read_more(pipes[i].fd);
      while (const std::optional<Json> message = readers[i].take()) {
        has_returned[i] = message->is_null();
        if (!has_returned[i]) on_message(i, *message);
      }
      if (is_open) continue;
      close(std::exchange(pipes[i].fd, -1));
      --running;
      const std::string end = wait_for_end(children[i]);
      on_end(i, has_returned[i] ? "" : end);
    }
    // After the messages: if this process was held up, they may say that the children went on.
    if (running == 0 || !is_overdue || !is_overdue()) continue;
    for (std::size_t i = 0; i < pipes.size(); ++i) {
      if (pipes[i].fd >= 0) kill(children[i], SIGKILL);
    }
  }
}

}  // namespace kiln::tools
