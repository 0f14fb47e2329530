#pragma once

#include "runtime/model/model_state.h"

namespace kiln {

/// A State's tensors. The length is their outermost axis, so the past is a dense prefix of each, and a run
/// writes the slab that follows it. Both are plain tensors to the plan, so no op knows of states.
struct detail::KvCache {
  KvCache(std::shared_ptr<ModelState> owner, std::int64_t most, const Sizes& dims);

  /// Refuses an input, by its position, whose dims are not those that the cache was made for.
  void check_input(std::size_t position, const TensorType& given) const;
  std::vector<Tensor> pasts() const;
  /// Where the last of a run's outputs go. Refuses a run that would pass the capacity.
  std::vector<Tensor> room_for(const std::vector<TensorType>& outputs) const;
  /// Call it once that run can no longer be refused.
  void advance(const std::vector<TensorType>& outputs) { length += outputs.back().dims[0]; }

  const std::shared_ptr<ModelState> model;
  const std::int64_t capacity;
  /// A run holds it throughout.
  std::mutex mutex;
  std::int64_t length = 0;

 private:
  Tensor slab(std::size_t number, std::int64_t first, std::int64_t count) const;

  Sizes sizes_;
  std::vector<Tensor> tensors_;
};

}  // namespace kiln
