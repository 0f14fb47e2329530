// Follows bad indices through buffers. A device tells of one only later, in a record that belongs to the
// launch. So the host notes which bytes depend on which launches that check indices, passes those notes from
// a launch's inputs to its outputs, and asks for the verdicts when those bytes are read.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include <kiln/list.h>
#include <kiln/tensor.h>

#include "runtime/core/byte_set.h"

namespace kiln::detail {

/// The parts of one buffer that may depend on a bad index. Thread-safe.
class TaintMap {
 public:
  bool is_empty() const noexcept { return is_empty_.load(std::memory_order_relaxed); }
  /// Makes room for the usual regions, so that launches need not allocate.
  void reserve() { regions_.reserve(2); }

  /// The index checks that the view's values depend on.
  Event checks_of(const TensorView& view);
  /// Notes that the view is overwritten with values that depend on `checks`, which may be empty.
  void overwrite(const TensorView& view, const Event& checks);

 private:
  struct StridedView {
    std::uintptr_t begin = 0;
    std::shared_ptr<const TensorType> type = {};
  };

  /// The bytes from `begin` to `end` that are in `view`, if that has a type.
  struct Region {
    std::uintptr_t begin;
    std::uintptr_t end;
    Event checks;
    StridedView view = {};
  };

  /// What is left of the regions that were known to be bad when a view overwrote part of them. It is a
  /// bitmap, as ranges cannot say what strided writes leave.
  struct Remnant {
    ByteSet bytes;
    Event checks;  ///< One region's stand for all, as a read throws only one error.
  };

  bool overlaps(const Region& region, const TensorView& view);
  void move_to_remnant(Region& region);
  void cut_out_of_remnant(const TensorView& view);
  void cut_out_range(const TensorView& view);
  void drop_clean_regions();

  std::atomic<bool> is_empty_ = true;
  std::mutex mutex_;
  std::vector<Region> regions_;
  std::unique_ptr<Remnant> remnant_;  ///< Null if nothing is left.
  TensorType dense_region_;           ///< Scratch for the overlap test.
};

/// Gives a launch's outputs the taint of its inputs and of `launch` itself, and returns that.
Event spread_taint(List<Tensor> inputs, List<Tensor> outputs, const Event& launch);

}  // namespace kiln::detail
