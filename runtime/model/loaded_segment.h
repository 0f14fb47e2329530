#pragma once

#include <mutex>

#include <kiln/runtime.h>

#include "runtime/core/lru_map.h"
#include "runtime/model/form.h"
#include "runtime/model/weight_store.h"

namespace kiln::model {

/// A segment with its weights and its plans. Sizes that it meets often get a plan of their own, with the
/// numbers baked in, which is compiled in the background. Thread-safe.
class LoadedSegment {
 public:
  struct Choice {
    Plan plan;
    std::shared_ptr<const std::vector<TensorType>> outputs;
  };

  /// Compiles, or loads from the cache. It borrows the segment.
  LoadedSegment(Runtime runtime, const Segment& borrowed, WeightStore::Weights weights);
  LoadedSegment(const LoadedSegment&) = delete;
  LoadedSegment& operator=(const LoadedSegment&) = delete;
  ~LoadedSegment();

  /// Nothing if the inputs need another form.
  std::optional<Choice> choose(const std::vector<RunInput>& inputs);
  /// They follow the other inputs.
  void add_weights(std::vector<Tensor>& inputs) const;

  const Segment& segment;

 private:
  struct Size {
    std::shared_ptr<const std::vector<TensorType>> outputs;
    /// The values of the hot names, and those as a key.
    Sizes hot;
    std::string key;
  };
  struct Use {
    std::uint64_t runs = 0;
    bool was_ordered = false;
  };

  const Size* find_size(const std::vector<RunInput>& inputs);
  void order_baked(const Size& size);
  void take_baked();
  void forget(const Plan& plan);

  const WeightStore::Weights weights_;
  Runtime runtime_;
  const Plan plan_;
  const std::optional<Plan> step_;

  std::mutex mutex_;
  /// By the inputs' dims.
  detail::LruMap<std::string, Size> sizes_{64};
  /// These go by a size's key.
  detail::LruMap<std::string, Use> uses_{256};
  detail::LruMap<std::string, Plan> baked_;
  std::optional<std::pair<std::string, PlanFuture>> order_;
  std::uint64_t hot_runs_ = 4;
};

/// A form, of whose graph only the lists of inputs and outputs are left, with its segments loaded.
struct LoadedForm {
  /// Uploads the weights, and then compiles.
  LoadedForm(const Runtime& runtime, Form given, WeightStore& store);

  Form form;
  std::deque<LoadedSegment> segments;
};

}  // namespace kiln::model
