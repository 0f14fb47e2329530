#pragma once

#include <memory>
#include <string>

#include "runtime/caching/disk_cache.h"
#include "runtime/opencl/feature_verdicts.h"
#include "runtime/opencl/loader.h"
#include "runtime/plans/build.h"
#include "runtime/remote/tier.h"

namespace kiln::opencl {

/// Turns descriptors into kernels. Thread-safe. A batch takes the first of these for each op:
///
/// 1. A stored plan, through Loader.
/// 2. The remote's, which is asked for all that are missing at once.
/// 3. Any binary that holds the code that CodeMaker gives, as descriptors may come to the same code.
/// 4. A compile, under a lease on that code. The ops are joined into one program and stored in one
///    transaction, and if that fails, they are compiled one by one. A large op is split into several programs
///    instead.
class Compiler {
 public:
  /// Takes resolved options.
  Compiler(std::shared_ptr<Session> session, const DeviceInfo& device, const RuntimeOptions& options);

  std::unique_ptr<detail::Batch> start_batch();
  bool is_cached(const Descriptor& descriptor);
  std::vector<Descriptor> stored_with_names(const std::string& type);
  bool has_remote() const { return remote_ != nullptr; }
  void add_bundle(std::string image) { disk_.add_bundle(std::move(image)); }
  /// It takes each op as a look-up would, from whichever layer has a plan that the driver accepts.
  std::string export_bundle(List<Descriptor> descriptors, const cache::Sealer& sealer);

 private:
  class SourceBatch;

  const std::shared_ptr<Session> session_;
  const Target& target_;
  const std::string fingerprint_;
  const bool has_compiler_;
  const bool may_compile_;
  const std::function<void(const LogEntry&)> on_log_;
  const std::function<void(const CompileProgress&)> on_progress_;
  detail::DiskCache disk_;
  Loader loader_;
  FeatureVerdicts verdicts_;
  /// Null if there is none.
  const std::unique_ptr<detail::RemoteTier> remote_;
};

}  // namespace kiln::opencl
