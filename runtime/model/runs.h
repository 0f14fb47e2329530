// The runs of a model. Each takes a cache, which it locks, if the model keeps a state.
#pragma once

#include "runtime/model/kv_cache.h"

namespace kiln::model {

using Tensors = std::map<std::string, Tensor>;
using Arrays = std::map<std::string, Array>;

Tensors run(detail::ModelState& model, detail::KvCache* cache, const Tensors& inputs);
Arrays run(detail::ModelState& model, detail::KvCache* cache, const Arrays& inputs);
/// Gives the tensor that takes an output, by its position.
using PlaceOutput = std::function<Tensor(std::size_t, const TensorType&)>;
/// On OpenCL, it does not wait.
void run_into(detail::ModelState& model, const Tensors& inputs, const PlaceOutput& place);
/// It leaves the cache as it is.
Profile profile(detail::ModelState& model, detail::KvCache* cache, const Tensors& inputs, int runs);

}  // namespace kiln::model
