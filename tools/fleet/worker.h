// A process that has the device open, and compiles descriptors into the cache. The server itself never loads
// a driver, and a worker is given no key or token.
#pragma once

#include <chrono>

#include <kiln/runtime.h>

#include "cache/entry.h"
#include "tools/common/child_messages.h"

namespace kiln::tools {

struct WorkerSettings {
  RuntimeOptions runtime;  ///< Resolved.
  std::chrono::milliseconds time_limit;
  std::uint64_t memory_limit;
};

/// One thread at a time. The process dies with the thread that made it. Faults throw Error.
class Worker {
 public:
  /// Returns when the device is open.
  explicit Worker(const WorkerSettings& settings);

  struct Result {
    cache::CachedProgram cached;  ///< The worker has also stored it, if the cache took it.
    bool took_compile = false;
  };

  const std::string& fingerprint() const { return fingerprint_; }
  /// Takes an entry with its key and the key's parts.
  Result build(const cache::PlanEntry& wanted);

  bool has_died() const { return process_.has_ended(); }
  /// Drivers leak, so a worker is replaced well before it would meet its limit.
  bool is_fit_for_more() const;

 private:
  Json receive(std::chrono::milliseconds time_limit);

  const WorkerSettings& settings_;
  ChildProcess process_;
  std::string fingerprint_;
  int builds_ = 0;
};

}  // namespace kiln::tools
