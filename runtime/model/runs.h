// The runs of a model. Each takes a cache, which it locks, if the model keeps a state.
#pragma once

#include "runtime/model/kv_cache.h"

namespace kiln::model {

using Tensors = std::map<std::string, Tensor>;
using Arrays = std::map<std::string, Array>;

Tensors run(detail::ModelState& model, detail::KvCache* cache, const Tensors& inputs);
Arrays run(detail::ModelState& model, detail::KvCache* cache, const Arrays& inputs);
/// It leaves the cache as it is.
Profile profile(detail::ModelState& model, detail::KvCache* cache, const Tensors& inputs, int runs);

}  // namespace kiln::model
