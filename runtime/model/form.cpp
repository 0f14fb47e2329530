#include "runtime/model/form.h"

#include <algorithm>

#include "generator/base/fail.h"
#include "generator/descriptor/state.h"

namespace kiln::model {

SizeArray Segment::sizes_for(const std::vector<RunInput>& given) const {
  const detail::DescriptorState& op = state_of(descriptor);
  const SizeArray sizes = op.binder.read([&](std::size_t i) -> const TensorType& { return given[i].type; });
  for (std::size_t i = 0; i < given.size(); ++i)
    op.binder.check_type(given[i].type, op.flow.inputs[i], sizes, "input", i);
  for (const Requirement& condition : conditions) {
    if (condition.slack.at(op.binder.bound(sizes)) >= 0) continue;
    std::vector<std::string> values;
    for (const std::string& name : descriptor.names())
      values.push_back(fmt::format("{} = {}", name, sizes[values.size()]));
    refuse("{}, where {}", condition.complaint, fmt::join(values, ", "));
  }
  op.binder.check_requirements(sizes);
  return sizes;
}

bool Segment::is_step(const Sizes& sizes) const {
  return step && std::ranges::all_of(hot_names, [&](const std::string& name) { return sizes.at(name) == 1; });
}

bool Form::has_elements(const std::vector<RunInput>& inputs) const {
  return std::ranges::all_of(baked_inputs, [&](const auto& baked) {
    const RunInput& input = inputs[baked.first];
    return input.type.span_bytes() == baked.second.size() && input.load().view == baked.second;
  });
}

bool Form::takes(const std::vector<RunInput>& inputs) const {
  try {
    segments.front().sizes_for(inputs);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<Descriptor> Form::descriptors() const {
  std::vector<Descriptor> all;
  for (const Segment& segment : segments) {
    all.push_back(segment.descriptor);
    if (segment.step) all.push_back(*segment.step);
  }
  return all;
}

}  // namespace kiln::model
