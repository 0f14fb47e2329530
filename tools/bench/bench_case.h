#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <kiln/runtime.h>

#include "generator/schedule/schedule.h"
#include "runtime/reference/reference.h"
#include "tools/bench/baselines.h"

namespace kiln::tools {

struct BenchCase {
  std::string name;
  std::string group;
  std::string size;
  std::int64_t index_bound = 0;  ///< Indices are uniform below it.
  Descriptor descriptor;
  /// A manifest's op has no `index_bound`, so its indices are drawn from their whole range.
  bool is_from_manifest = false;
  Sizes sizes = {};  ///< Of its named extents.
};

struct Measurement {
  double us = 0;        ///< A call of Plan::enqueue.
  double event_us = 0;  ///< A call of Plan::run.
  double copy_us = 0;
  double default_us = 0;  ///< The same as `us` under the default schedule, if asked for.
  double empty_us = 0;    ///< The empty call, timed in turn with those two.
  double first_ms = 0;    ///< From the descriptor to the end of the first launch.
  std::size_t launches = 0;
  std::size_t workspace_bytes = 0;
  std::uint64_t compiled = 0;
};

/// A case's random inputs on the device, with the outputs that they must give.
class CaseRunner {
 public:
  /// Every tensor starts `offset` elements into its buffer.
  CaseRunner(Runtime& runtime, const BenchCase& bench_case, std::size_t offset);

  /// Each input read once and each output written once; of a table, only the wide slices that are named.
  std::int64_t traffic_bytes() const { return traffic_bytes_; }
  /// Those of its matrix products and convolutions.
  double operations() const { return operations_; }
  std::int64_t output_bytes() const;
  /// Checks the result before timing, and throws if it is wrong.
  Measurement measure(const Schedule& hint, const Action& empty, const PlainCopy& copy, bool beside_default);
  /// The times of a call for the op and for `named`, a form of it with named extents, in turns.
  std::pair<double, double> measure_beside(const Descriptor& named, const Schedule& hint);

  /// The times of a call for a graph and for its nodes, run one by one, in turns.
  std::pair<double, double> measure_beside_unfused();

 private:
  void poison_outputs();
  void check_outputs();

  Runtime& runtime_;
  Descriptor descriptor_;
  Sizes sizes_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  std::vector<reference::Array> expected_;
  reference::Bytes scratch_;
  std::int64_t traffic_bytes_ = 0;
  double operations_ = 0;
};

}  // namespace kiln::tools
