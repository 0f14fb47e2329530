#include <kiln/descriptor.h>

#include <array>

#include <nlohmann/json.hpp>

#include "generator/descriptor/spelling.h"
#include "generator/descriptor/state.h"
#include "generator/fail.h"
#include "generator/ops/op_context.h"
#include "generator/ops/ops.h"

namespace kiln {

Descriptor read_descriptor(const Json& object) {
  Fields fields(object);
  fields.require("type");
  const OpDefinition& op = find_op(fields.text("type").value_or(""));
  return with_context(op.name, [&] {
    OpContext context(op, fields);
    op.lower(context);
    return Descriptor(std::make_shared<Descriptor::State>(std::move(context).finish()));
  });
}

Descriptor Descriptor::parse(std::string_view json) {
  return read_descriptor(parse_json(json));
}

Descriptor Descriptor::gather(const TensorType& data, const TensorType& indices,
                              const GatherOptions& options) {
  return parse(spell_descriptor(spell_attributes(options), std::array{data, indices}));
}

Descriptor Descriptor::one_hot(const TensorType& indices, const OneHotOptions& options) {
  return one_hot(indices, {}, options);
}

Descriptor Descriptor::one_hot(const TensorType& indices, const std::vector<TensorType>& values,
                               const OneHotOptions& options) {
  std::vector<TensorType> inputs{indices};
  inputs.insert(inputs.end(), values.begin(), values.end());
  return parse(spell_descriptor(spell_attributes(options), inputs));
}

Descriptor Descriptor::reduce_max(const TensorType& data, const ReduceOptions& options) {
  return parse(spell_descriptor(spell_attributes("reduce_max", options), {&data, 1}));
}

Descriptor Descriptor::concat(const std::vector<TensorType>& pieces, const ConcatOptions& options) {
  return parse(spell_descriptor(spell_attributes(options), pieces));
}

Descriptor Descriptor::split(const TensorType& data, const SplitOptions& options) {
  return parse(spell_descriptor(spell_attributes(options), {&data, 1}));
}

Descriptor Descriptor::with_outputs(const std::vector<TensorType>& outputs) const {
  if (outputs.size() != state_->outputs.size()) {
    refuse("{}: {} outputs are given, but the op has {}", type(), outputs.size(), state_->outputs.size());
  }
  std::vector<TensorType> views = outputs;
  for (std::size_t i = 0; i < views.size(); ++i) {
    if (!views[i].quantization) views[i].quantization = state_->outputs[i].quantization;
  }
  return parse(spell_descriptor(state_->attributes, state_->inputs, views));
}

const std::string& Descriptor::type() const noexcept {
  return state_->type;
}

const std::vector<TensorType>& Descriptor::inputs() const noexcept {
  return state_->inputs;
}

const std::vector<TensorType>& Descriptor::outputs() const noexcept {
  return state_->outputs;
}

const std::string& Descriptor::json() const noexcept {
  return state_->json;
}

std::vector<Descriptor> parse_manifest(std::string_view text) {
  std::vector<Descriptor> descriptors;
  for (const Json& entry : parse_json_list(text)) {
    descriptors.push_back(with_context(fmt::format("entry {}", descriptors.size() + 1),
                                       [&] { return read_descriptor(entry); }));
  }
  return descriptors;
}

Validation validate(std::string_view json) {
  try {
    return {ErrorCode::ok, "", Descriptor::parse(json).outputs()};
  } catch (const Error& error) {
    return {error.code(), error.what(), {}};
  }
}

}  // namespace kiln
