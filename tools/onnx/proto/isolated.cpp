#include "tools/onnx/proto/isolated.h"

#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

namespace kiln::importer {
namespace {

void set_soft_limit(int resource, rlim_t most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(most, limit.rlim_max);
  setrlimit(resource, &limit);
}

void serve_calls(int socket, std::string (*function)(const std::string&)) {
  constexpr rlim_t spare_bytes = 256 << 20;
  constexpr rlim_t copies_of_argument = 8;
  constexpr itimerval most_time{{}, {.tv_sec = 5, .tv_usec = 0}};
  // It must not keep the parent's pipes and locks open, open others, or report its own crash.
  dup2(socket, 0);
  closefrom(1);
  tools::Channel parent{tools::FileDescriptor(0)};
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGVTALRM}) std::signal(fault, SIG_DFL);
  set_soft_limit(RLIMIT_CORE, 0);
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  set_soft_limit(RLIMIT_NOFILE, 0);
  try {
    while (const std::optional<std::string> argument = parent.receive()) {
      if (pages > 0)
        set_soft_limit(RLIMIT_AS,
                       pages * getpagesize() + spare_bytes + copies_of_argument * argument->size());
      setitimer(ITIMER_VIRTUAL, &most_time, nullptr);
      if (!parent.send(function(*argument))) break;
      set_soft_limit(RLIMIT_AS, RLIM_INFINITY);
    }
  } catch (...) {
    // The parent learns of it as it would of a crash.
  }
}

}  // namespace

std::optional<std::string> Isolated::call(const std::string& argument) {
  if (!child_)
    child_.emplace([this](tools::Channel& parent) { serve_calls(parent.descriptor(), function_); });
  std::optional<std::string> result =
      child_->channel().send(argument) ? child_->channel().receive() : std::nullopt;
  if (!result) child_.reset();
  return result;
}

}  // namespace kiln::importer
