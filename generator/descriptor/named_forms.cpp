// The descriptors that a named one turns into: with values for its names, and with other names.
#include <algorithm>

#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/descriptor/state.h"
#include "generator/extent/formula.h"
#include "generator/layout/tensor_type.h"

namespace kiln {
namespace {

Descriptor substituted(const detail::DescriptorState& state,
                       const std::function<Extent(std::string)>& meaning) {
  GraphSpec graph = state.canonical;
  // Inferring them again may give other formulas than substituting in them does.
  graph.forget_output_dims();
  with_context(state.type, [&] {
    for_all_extents(graph, [&](Extents& list) {
      for (Extent& entry : list) entry = entry.is_fixed() ? entry : parse_extent(to_string(entry), meaning);
    });
    for (GraphSpec::Input& input : graph.inputs) input.type = checked_type(std::move(input.type));
  });
  return describe(std::move(graph));
}

}  // namespace

const Descriptor& detail::DescriptorState::anonymous(const Descriptor& own) const {
  const std::vector<std::string>& names = binder.names();
  if (std::ranges::equal(names, anonymous_names().first(names.size()))) return own;
  std::call_once(is_renamed_, [&] {
    anonymous_ = substituted(*this, [&](const std::string& name) {
      return Extent::named(anonymous_names()[std::ranges::find(names, name) - names.begin()]);
    });
  });
  return anonymous_.value();
}

SizeArray detail::DescriptorState::size_array(const Sizes& sizes) const {
  SizeArray values{};
  check_sizes(sizes);
  for (std::size_t i = 0; i < binder.names().size(); ++i) {
    const auto found = sizes.find(binder.names()[i]);
    if (found == sizes.end()) refuse("{}: the extent \"{}\" has no value", type, excerpt(binder.names()[i]));
    values[i] = found->second;
  }
  with_context(type, [&] { binder.check_requirements(values); });
  return values;
}

void detail::DescriptorState::check_sizes(const Sizes& sizes) const {
  for (const auto& [name, value] : sizes) {
    if (value < 0) refuse("{}: the extent \"{}\" must be 0 or more, not {}", type, excerpt(name), value);
  }
}

const std::vector<std::string>& Descriptor::names() const noexcept {
  return state_->binder.names();
}

Sizes Descriptor::sizes_of(const std::vector<TensorType>& inputs) const {
  const Binder& binder = state_->binder;
  return with_context(type(), [&] {
    if (inputs.size() != state_->inputs.size())
      refuse("takes {} inputs, not {}", state_->inputs.size(), inputs.size());
    for (const TensorType& input : inputs) checked_type(input);
    const SizeArray values =
        binder.read([&](std::size_t input) -> const TensorType& { return inputs[input]; });
    for (std::size_t i = 0; i < inputs.size(); ++i)
      binder.check_type(inputs[i], state_->flow.inputs[i], values, "input", i);
    binder.check_requirements(values);
    Sizes sizes;
    for (std::size_t i = 0; i < names().size(); ++i) sizes[names()[i]] = values[i];
    return sizes;
  });
}

Descriptor Descriptor::bind(const Sizes& sizes) const {
  const auto has_value = [&](const std::string& name) { return sizes.contains(name); };
  state_->check_sizes(sizes);
  if (std::ranges::none_of(names(), has_value)) return *this;
  // With numbers, an extent of 1 would broadcast where the named form needs two to be equal.
  if (std::ranges::all_of(names(), has_value)) state_->size_array(sizes);
  return substituted(*state_, [&](const std::string& name) {
    return has_value(name) ? Extent(sizes.at(name)) : Extent::named(name);
  });
}

}  // namespace kiln
