#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/caching/disk_cache.h"
#include "runtime/opencl/session.h"

namespace kiln::opencl {

/// Whether each feature works under this driver. It is checked when a kernel first wants it, and fails if its
/// probes differ from the portable form, do not compile or kill two processes. The cache keeps the answer by
/// a digest of the probes' source and the device; without a cache, every process checks again. Kernels from a
/// bundle or a remote were checked where they were compiled. Thread-safe.
class FeatureVerdicts {
 public:
  FeatureVerdicts(const Session& session, detail::DiskCache& disk, std::string fingerprint, bool may_compile,
                  std::function<void(std::string_view)> on_warning)
      : session_(session),
        disk_(disk),
        fingerprint_(std::move(fingerprint)),
        may_compile_(may_compile),
        on_warning_(std::move(on_warning)) {}

  bool is_sound(Feature feature);

 private:
  bool find_out(Feature feature);

  const Session& session_;
  detail::DiskCache& disk_;
  const std::string fingerprint_;
  const bool may_compile_;
  const std::function<void(std::string_view)> on_warning_;
  std::mutex mutex_;
  std::map<Feature, bool> known_;
};

}  // namespace kiln::opencl
