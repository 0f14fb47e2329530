// The server's side of a worker, and the worker's own.
#include "tools/fleet/worker.h"

#include <sys/prctl.h>

#include <fstream>

#include <nlohmann/json.hpp>

#include "generator/base/fail.h"
#include "runtime/caching/cache_key.h"
#include "runtime/core/settings.h"
#include "tools/deploy/chosen_device.h"
#include "tools/deploy/wording.h"
#include "tools/fleet/commands.h"
#include "tools/fleet/metrics.h"

namespace kiln::tools {
namespace {

std::vector<const char*> environment_of_worker() {
  std::vector<const char*> kept;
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

ChildProcess start_worker(const RuntimeOptions& options) {
  const std::string cap = std::to_string(std::min(*options.cache_max_bytes, std::uint64_t{1} << 62U));
  return {{"kiln", worker_command, "--device", options.device.c_str(), "--cache", options.cache.c_str(),
           "--max-size", cap.c_str(), nullptr},
          environment_of_worker()};
}

Json build_for_server(const Runtime& runtime, const std::string& descriptor) {
  cache::CachedProgram cached;
  const bool took_compile = build_into_cache(runtime, Descriptor::parse(descriptor), &cached);
  const cache::PlanEntry& entry = cached.plans.at(0);
  return {{"compiled", took_compile},
          {"plan", entry.plan},
          {"code_key", entry.code_key},
          {"blob_key", entry.blob_key},
          {"blob", cached.blob ? cached.blob->bytes : ""}};
}

}  // namespace

int serve_worker(const CommonArguments& common) {
  Channel server = ChildProcess::connect_to_parent();
  prctl(PR_SET_NAME, "kiln-worker");
  // When memory runs out, the system should kill a worker and not the server.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  const auto reply = [&](const std::function<Json()>& work) {
    try {
      server.send(encode_message(work()));
    } catch (const Error& error) {
      server.send(encode_message(error_message(error)));
    }
  };
  std::optional<Runtime> runtime;
  reply([&] {
    runtime = open_for_deployment(detail::resolved(common.runtime));
    if (runtime->native_queue() == nullptr)
      refuse("the CPU back end compiles nothing, so it has nothing to serve");
    return Json{{"device", detail::fingerprint_of(runtime->device())}};
  });
  if (!runtime) return 0;
  while (const std::optional<std::string> descriptor = server.receive())
    reply([&] { return build_for_server(*runtime, *descriptor); });
  return 0;
}

Worker::Worker(const WorkerSettings& settings)
    : settings_(settings), process_(start_worker(settings.runtime)) {
  constexpr std::chrono::minutes time_to_open{1};
  fingerprint_ = receive(time_to_open).at("device");
}

Json Worker::receive(std::chrono::milliseconds time_limit) {
  constexpr std::chrono::milliseconds between_memory_checks{20};
  const auto end = std::chrono::steady_clock::now() + time_limit;
  Channel& channel = process_.channel();
  std::optional<std::string> bytes;
  while (!(bytes = channel.take())) {
    if (channel.is_readable(between_memory_checks) && !channel.read_more())
      fail(ErrorCode::device, "the worker died: {}", process_.stop());
    // A limit on address space would not do: GPU drivers reserve far more than they use.
    const bool is_too_large = resident_bytes(process_.id()) > settings_.memory_limit;
    if (!is_too_large && std::chrono::steady_clock::now() < end) continue;
    process_.stop();
    if (is_too_large)
      fail(ErrorCode::device, "the worker passed its memory limit of {}", size_text(settings_.memory_limit));
    fail(ErrorCode::device, "the worker passed its time limit of {} ms", time_limit.count());
  }
  Json message = decode_message(*bytes);
  if (const std::optional<Error> error = error_in(message)) throw Error(*error);
  return message;
}

Worker::Result Worker::build(const cache::PlanEntry& wanted) {
  ++builds_;
  // If the worker has gone, the read says so.
  process_.channel().send(wanted.descriptor);
  const Json reply = receive(settings_.time_limit);
  Result result{{{wanted}, std::nullopt}, reply.at("compiled")};
  cache::PlanEntry& entry = result.cached.plans[0];
  entry.plan = reply.at("plan");
  entry.code_key = reply.at("code_key");
  entry.blob_key = reply.at("blob_key");
  if (!entry.blob_key.empty()) result.cached.blob = cache::Blob{entry.blob_key, reply.at("blob")};
  return result;
}

bool Worker::is_fit_for_more() const {
  constexpr int most_builds = 200;
  // An idle worker says nothing, so anything to read is its end.
  return !has_died() && !process_.channel().is_readable({}) && builds_ < most_builds &&
         (builds_ == 0 || resident_bytes(process_.id()) < settings_.memory_limit / 2);
}

}  // namespace kiln::tools
