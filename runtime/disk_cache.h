#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>

#include <kiln/runtime.h>

#include "cache/store.h"

namespace kiln::detail {

/// The store as ops see it: trouble with it costs a compile and one warning, never the op.
class DiskCache {
 public:
  explicit DiskCache(const RuntimeOptions& options);

  std::optional<cache::PlanEntry> find_plan(const std::string& key);
  std::optional<std::string> find_blob(const std::string& key);
  void put_plan(const cache::PlanEntry& entry);
  void put_blob(const std::string& key, const std::string& bytes);
  /// False if writing is pointless, so that the caller can skip asking the driver for a binary.
  bool takes_writes() const { return store_ && is_writable_; }

 private:
  /// Clears `works` if the action fails in a way that a new file cannot mend.
  void attempt(std::atomic<bool>& works, const std::function<void(cache::Store&)>& action);
  void warn_once(const std::string& message);

  std::optional<cache::Store> store_;
  std::function<void(std::string_view)> on_warning_;
  std::atomic<bool> is_readable_ = true;
  std::atomic<bool> is_writable_ = true;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace kiln::detail
