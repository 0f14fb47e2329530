// Compiling in several processes, because drivers hardly overlap compiles within one.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <kiln/runtime.h>

namespace kiln::tools {

struct WorkItem {
  Descriptor descriptor;
  bool pins = true;
};

struct WorkSettings {
  /// Resolved. Its `on_progress` hears the sums over the compiles that the workers have in hand.
  RuntimeOptions runtime;
  std::size_t jobs = 0;  ///< 0 chooses.
  std::size_t batch_size = 0;
  /// Hears once of each item. `error` is empty if it is now cached.
  std::function<void(std::size_t item, const std::string& error)> on_done;
};

struct WorkSummary {
  DeviceInfo device;
  std::uint64_t compiled = 0;
  std::uint64_t cache_hits = 0;
  std::size_t workers = 0;
  std::uint64_t remote_hits = 0;
};

/// Puts the items in the cache. The workers are forked, so the caller must not have opened OpenCL.
/// A worker that dies costs only the item that kills it when compiled alone.
WorkSummary run_workers(const std::vector<WorkItem>& items, const WorkSettings& settings);

}  // namespace kiln::tools
