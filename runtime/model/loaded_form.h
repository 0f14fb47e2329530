#pragma once

#include <kiln/runtime.h>

#include "runtime/core/lru_map.h"
#include "runtime/model/form.h"
#include "runtime/model/weight_store.h"

namespace kiln::model {

/// A form with its weights and its plans. Sizes that it meets often get a plan of their own, with the numbers
/// baked in, which is compiled in the background. One thread at a time, but for the members that are const.
class LoadedForm {
 public:
  /// The types of a run at one size.
  struct Types {
    std::vector<TensorType> inputs;
    std::vector<TensorType> outputs;
  };
  struct Choice {
    Plan plan;
    std::shared_ptr<const Types> types;
  };

  /// Compiles, or loads from the cache.
  LoadedForm(Runtime runtime, Form given, WeightStore::Weights weights);
  LoadedForm(const LoadedForm&) = delete;
  LoadedForm& operator=(const LoadedForm&) = delete;
  ~LoadedForm();

  /// Nothing if the inputs need another form.
  std::optional<Choice> choose(const std::vector<RunInput>& inputs);

  /// It has no graph.
  const Form form;
  /// They follow the model's own inputs.
  void add_weights(std::vector<Tensor>& inputs) const;

 private:
  struct Size {
    std::shared_ptr<const Types> types;
    Sizes names;
    std::uint64_t runs = 0;
    bool was_ordered = false;
  };

  Size* find_size(const std::string& key, const std::vector<RunInput>& inputs);
  void order_baked(const std::string& key, Size& size);
  void take_baked();
  void forget(const Plan& plan);

  const WeightStore::Weights weights_;
  Runtime runtime_;
  const Plan plan_;
  /// These two go by the inputs' dims.
  detail::LruMap<std::string, Size> sizes_{256};
  detail::LruMap<std::string, Plan> baked_;
  std::optional<std::pair<std::string, PlanFuture>> order_;
  std::uint64_t hot_runs_ = 4;
};

}  // namespace kiln::model
