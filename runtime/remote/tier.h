// What the rest of the runtime knows of remotes and signatures. absent.cpp stands in where the build has
// none.
#pragma once

#include <memory>

#include <kiln/runtime.h>

#include "cache/seal.h"

namespace kiln::detail {

/// A remote as ops see it: trouble costs a bounded delay and a warning, and then it is left alone for a
/// while. Thread-safe. When it ends, uploads get one more timeout to finish. Three things are paused apart:
///
/// - Look-ups, if it is down, slow or wrong, which costs a timeout for the plan and again for the binary.
///   Also if misses have taken more than the timeout since the last hit, which costs twice that at most.
/// - Requests to compile, if a server is busy, lacks the device or fails. That costs the compile timeout
///   more, or twice that for several ops.
/// - Uploads, which delay no op.
class RemoteTier {
 public:
  RemoteTier() = default;
  RemoteTier(const RemoteTier&) = delete;
  RemoteTier& operator=(const RemoteTier&) = delete;
  virtual ~RemoteTier() = default;

  virtual std::string name() const = 0;
  /// For each wanted entry, one that has passed its checks, or nothing.
  virtual std::vector<std::optional<cache::Fetched>> fetch(const std::vector<cache::PlanEntry>& wanted,
                                                           const cache::FindBlob& find_local,
                                                           const cache::IsCancelled& is_cancelled,
                                                           bool may_compile) = 0;
  /// Pauses it, because what it gave was of no use.
  virtual void distrust() = 0;

  virtual bool takes_uploads() const = 0;
  /// Returns at once.
  virtual void upload(cache::CachedProgram cached) = 0;
};

enum class Warnings { once, at_each_pause };

// These take resolved options, and refuse a bad URL or key. Each gives null if the options do not ask for it.
std::unique_ptr<RemoteTier> open_remote_tier(const RuntimeOptions& options,
                                             Warnings warnings = Warnings::once);
std::shared_ptr<const cache::SealChecker> bundle_checker(const RuntimeOptions& options);
cache::Sealer bundle_sealer(const RuntimeOptions& options);

}  // namespace kiln::detail
