#include "runtime/model/kv_cache.h"

#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/descriptor/state.h"

namespace kiln::detail {

KvCache::KvCache(std::shared_ptr<ModelState> owner, std::int64_t most, const Sizes& dims)
    : model(std::move(owner)), capacity(most) {
  model->process.check();
  const model::Form* form = model->stateful_form();
  if (form == nullptr) refuse("the model keeps no state; load it with the option stateful");
  if (capacity < 1) refuse("a state's capacity must be 1 or more, not {}", capacity);
  const model::Segment& segment = form->segments.front();
  const std::span<const ValueType> types = std::span(state_of(segment.descriptor).flow.inputs)
                                               .first(segment.inputs.size())
                                               .last(form->graph.pasts.size());
  std::vector<std::string> names;
  for (const ValueType& type : types) {
    for (const Extent& extent : std::span(type.dims).subspan(1)) add_names(extent, names);
  }
  Sizes unused = dims;
  std::vector<std::int64_t> values;
  for (const std::string& name : names) {
    const auto given = unused.extract(unused.contains(name) ? name : model->maker.own_names().at(name));
    values.push_back(sizes_[name] = given ? given.mapped() : 1);
    if (values.back() < 0) refuse("the dim \"{}\" cannot be {}", name, values.back());
  }
  if (!unused.empty()) {
    refuse("the state has no dim named \"{}\"{}", excerpt(unused.begin()->first),
           names.empty() ? "" : "; " + suggestion(unused.begin()->first, {names.begin(), names.end()}));
  }
  for (ValueType type : types) {
    type.dims[0] = capacity;
    tensors_.push_back(with_context("the state", [&] {
      return model->runtime.empty(bound_type(type, {names, values}));
    }));
  }
}

void KvCache::check_input(std::size_t position, const TensorType& given) const {
  const ModelTensor& input = model->inputs[position];
  for (std::size_t axis = 0; axis < input.type.names.size(); ++axis) {
    const auto size = sizes_.find(input.type.names[axis]);
    if (size == sizes_.end() || size->second == given.dims[axis]) continue;
    refuse(R"(the input "{}" has {} = {}, and the state was made for {})", input.name, size->first,
           given.dims[axis], size->second);
  }
}

Tensor KvCache::slab(std::size_t number, std::int64_t first, std::int64_t count) const {
  TensorType type = tensors_[number].type();
  const std::size_t offset = type.span_bytes() / capacity * first;
  type.dims[0] = count;
  return {tensors_[number].buffer(), std::move(type), offset};
}

std::vector<Tensor> KvCache::pasts() const {
  std::vector<Tensor> views;
  views.reserve(tensors_.size());
  while (views.size() < tensors_.size()) views.push_back(slab(views.size(), 0, length));
  return views;
}

std::vector<Tensor> KvCache::room_for(const std::vector<TensorType>& outputs) const {
  const std::int64_t count = outputs.back().dims[0];
  if (count > capacity - length) {
    refuse("the state holds {} of its capacity of {}, so it has no room for {} more", length, capacity,
           count);
  }
  std::vector<Tensor> views;
  views.reserve(tensors_.size());
  while (views.size() < tensors_.size()) views.push_back(slab(views.size(), length, count));
  return views;
}

}  // namespace kiln::detail
