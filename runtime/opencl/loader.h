#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <set>

#include "runtime/caching/disk_cache.h"
#include "runtime/opencl/program.h"

namespace kiln::opencl {

/// Gets kernels without compiling: from the programs of this context, else from stored blobs. The driver sees
/// only blobs that pass their checksums. One that it rejects, or that a process died loading, is a miss.
/// Thread-safe.
class Loader {
 public:
  Loader(Session& session, detail::DiskCache& disk, bool may_compile)
      : session_(session), disk_(disk), may_compile_(may_compile) {
    spare_.reserve(spare_bytes);
  }

  struct Hit {
    LoadedPlan loaded;
    std::size_t kernels = 0;
    bool is_from_bundle = false;
    bool lacks_pin = false;       ///< It was to be pinned, and the cache did not take that.
    cache::PlanEntry entry = {};  ///< Only from load_plan.
  };
  /// Each gives nothing if all that it finds is damaged, or is rejected by the driver.
  std::optional<Hit> load_plan(const std::string& key, bool pins);
  /// From a program that was built for another plan with the same code.
  std::optional<Hit> load_code(const LaunchPlan& plan, const std::string& code_key);
  /// From a remote, which `source` names. Nothing if the driver rejects it.
  std::optional<Hit> load_fetched(const cache::Fetched& fetched, const std::string& source);
  /// From a program of this context or from the cache, so that it need not be fetched again.
  std::optional<cache::Blob> find_local_blob(const std::string& key);

  /// Takes note of a program that has just been compiled.
  void add(const std::shared_ptr<const Program>& program, const std::vector<std::string>& code_keys);

 private:
  std::optional<Hit> load_blob(cache::Reader& layer, const std::string& blob_key, const LaunchPlan& plan);
  std::optional<Hit> load_blob(const cache::FindBlob& find, const std::string& source,
                               const std::string& blob_key, const LaunchPlan& plan);
  std::optional<LoadedPlan> try_in_driver(const LaunchPlan& plan, std::shared_ptr<const Program> program,
                                          std::optional<cache::Blob> blob);
  std::string swap_spare(std::string other);
  /// By the key of its blob, or of code in it.
  std::shared_ptr<const Program> recall(const std::string& key);
  void remember(const std::string& key, const std::shared_ptr<const Program>& program);

  Session& session_;
  detail::DiskCache& disk_;
  bool may_compile_;
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const Program>> programs_;
  std::size_t next_sweep_ = 0;
  /// Keeps a program for the other ops of its batch, even if nobody holds a plan of it.
  std::deque<std::shared_ptr<const Program>> recent_;
  std::set<std::string> rejected_;
  /// A buffer to decompress into. Allocating one for each binary would cost more than decompressing it.
  static constexpr std::size_t spare_bytes = 1 << 20;
  std::string spare_;
};

}  // namespace kiln::opencl
