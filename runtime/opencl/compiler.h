#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "generator/generate.h"
#include "runtime/disk_cache.h"
#include "runtime/opencl/bound_kernel.h"
#include "runtime/opencl/session.h"

namespace kiln::opencl {

struct LoadedPlan {
  std::shared_ptr<const cl::Program> program;
  std::vector<BoundKernel> kernels;
  std::size_t workspace_bytes = 0;
};

/// Turns descriptors into kernels: from the cache if it can, else from source. Thread-safe.
class Compiler {
 public:
  Compiler(Session& session, const DeviceInfo& device, const RuntimeOptions& options);

  LoadedPlan obtain(const Descriptor& descriptor, const detail::Tuning& tuning);
  bool is_cached(const Descriptor& descriptor);

 private:
  using Program = std::shared_ptr<const cl::Program>;

  std::string plan_key(const Descriptor& descriptor, const detail::Tuning& tuning) const;
  /// Nothing if the blob is absent, damaged or rejected by the driver.
  std::optional<LoadedPlan> load(const LaunchPlan& plan, const std::string& blob_key);
  Program load_program(const std::string& blob_key);
  /// Nothing if the device cannot run groups as large as the plan's.
  std::optional<LoadedPlan> compile(const Generated& generated, const std::string& blob_key);
  void remember(const std::string& blob_key, const Program& program);

  Session& session_;
  Target target_;
  std::string fingerprint_;
  detail::DiskCache disk_;
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const cl::Program>> programs_;
};

}  // namespace kiln::opencl
