// Both ends of the socket to a worker, which carries lines of JSON.
#include "tools/fleet/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <utility>

#include <nlohmann/json.hpp>

#include "generator/base/fail.h"
#include "runtime/caching/cache_key.h"
#include "runtime/core/settings.h"
#include "tools/common/child_process.h"
#include "tools/deploy/chosen_device.h"
#include "tools/deploy/wording.h"
#include "tools/fleet/commands.h"
#include "tools/fleet/metrics.h"

namespace kiln::tools {
namespace {

std::vector<char*> environment_of_worker() {
  std::vector<char*> kept;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const auto is_its_start = [&](const char* start) {
      return std::string_view(*variable).starts_with(start);
    };
    if (std::ranges::none_of(std::array{"AWS_", "KILN_REMOTE", "KILN_SERVE_",
                                        "KILN_SIGN_KEY=", "KILN_TRUST_KEY=", "KILN_SYSTEM_CACHE="},
                             is_its_start))
      kept.push_back(*variable);
  }
  kept.push_back(nullptr);
  return kept;
}

/// Returns the socket, which came as standard input.
FileDescriptor detach_from_server() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, "kiln-worker");
  // Under pressure, the system had better kill a worker than the server.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
  FileDescriptor socket(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  dup2(FileDescriptor(open("/dev/null", O_RDONLY)).get(), STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  return socket;
}

}  // namespace

int serve_worker(const CommonArguments& common) {
  const FileDescriptor socket = detach_from_server();
  const auto reply = [&](const std::function<Json()>& work) {
    try {
      write_json_line(socket.get(), work());
    } catch (const Error& error) {
      write_json_line(socket.get(), {{"error", error.what()}, {"code", error.code()}});
    }
  };
  std::optional<Runtime> runtime;
  reply([&] {
    runtime = open_for_deployment(detail::resolved(common.runtime));
    if (runtime->native_queue() == nullptr)
      refuse("the CPU back end compiles nothing, so it has nothing to serve");
    return Json{{"device", detail::fingerprint_of(runtime->device())}};
  });
  for (JsonLineReader requests; runtime && requests.read_more(socket.get());) {
    if (const std::optional<Json> descriptor = requests.take())
      reply([&] {
        return Json{
            {"compiled", build_into_cache(*runtime, Descriptor::parse(descriptor->get<std::string>()))}};
      });
  }
  return 0;
}

Worker::Worker(const WorkerSettings& settings) : settings_(settings) {
  spawn();
  try {
    const std::chrono::milliseconds time_to_open = std::chrono::minutes(1);
    fingerprint_ = receive(time_to_open, settings.memory_limit).at("device");
  } catch (...) {
    bury();
    throw;
  }
}

void Worker::spawn() {
  std::array<int, 2> ends{-1, -1};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail(ErrorCode::io, "cannot start a worker: {}", std::strerror(errno));
  socket_ = FileDescriptor(ends[0]);
  const FileDescriptor far_end(ends[1]);

  const RuntimeOptions& options = settings_.runtime;
  const std::string cap = std::to_string(std::min(*options.cache_max_bytes, std::uint64_t{1} << 62U));
  const std::array<const char*, 9> arguments{
      "kiln",       worker_command, "--device", options.device.c_str(), "--cache", options.cache.c_str(),
      "--max-size", cap.c_str(),    nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, far_end.get(), STDIN_FILENO);
  // In a group of its own, it is spared the terminal's Ctrl-C, and can be killed with the linkers that it
  // runs.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  const int fault = posix_spawn(&process_, "/proc/self/exe", &actions, &attributes,
                                const_cast<char**>(arguments.data()), environment_of_worker().data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (fault != 0) fail(ErrorCode::io, "cannot start a worker: {}", std::strerror(fault));
}

Json Worker::receive(std::chrono::milliseconds time_limit, std::uint64_t memory_limit) {
  const auto end = std::chrono::steady_clock::now() + time_limit;
  std::optional<Json> message;
  while (!(message = replies_.take())) {
    constexpr int memory_check_ms = 20;
    pollfd watched{socket_.get(), POLLIN, 0};
    if (poll(&watched, 1, memory_check_ms) > 0 && !replies_.read_more(socket_.get()))
      fail(ErrorCode::device, "the worker died: {}", bury());
    // A limit on address space would not do: GPU drivers reserve far more than they use.
    const bool is_too_large = resident_bytes(process_) > memory_limit;
    if (!is_too_large && std::chrono::steady_clock::now() < end) continue;
    bury();
    if (is_too_large)
      fail(ErrorCode::device, "the worker passed its memory limit of {}", size_text(memory_limit));
    fail(ErrorCode::device, "the worker passed its time limit of {} ms", time_limit.count());
  }
  if (message->contains("error"))
    throw Error(message->at("code").get<ErrorCode>(), message->at("error").get<std::string>());
  return *message;
}

bool Worker::build(const std::string& descriptor) {
  ++builds_;
  // If the worker has gone, the read says so.
  write_json_line(socket_.get(), descriptor);
  return receive(settings_.time_limit, settings_.memory_limit).at("compiled");
}

bool Worker::is_fit_for_more() const {
  constexpr int most_builds = 200;
  // An idle worker says nothing, so anything to read is its end.
  pollfd watched{socket_.get(), POLLIN, 0};
  return !has_died() && poll(&watched, 1, 0) == 0 && builds_ < most_builds &&
         (builds_ == 0 || resident_bytes(process_) < settings_.memory_limit / 2);
}

std::string Worker::bury() {
  if (has_died()) return "";
  kill(-process_, SIGKILL);
  return wait_for_end(std::exchange(process_, 0));
}

}  // namespace kiln::tools
