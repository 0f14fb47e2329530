#include <kiln/descriptor.h>

#include <algorithm>

#include <nlohmann/json.hpp>

#include "generator/base/key_path.h"
#include "generator/descriptor/state.h"

namespace kiln {

Descriptor Descriptor::parse(std::string_view json) {
  // One line is most likely a program's own text, where a column would tell nobody anything.
  const bool is_one_line = json.find('\n') == json.npos && json.find('\r') == json.npos;
  return is_one_line ? read_descriptor(parse_json(json)) : read_descriptor_text(json);
}

Descriptor Descriptor::of(const Op& op, const std::vector<TensorType>& inputs) {
  const OpSpec& spec = state_of(op);
  std::vector<ValueType> types;
  for (TensorType type : inputs) {
    if (spec.order == DimOrder::innermost_first) {
      std::ranges::reverse(type.dims);
      std::ranges::reverse(type.strides);
      std::ranges::reverse(type.names);
    }
    types.push_back(with_context(spec.type(), [&] {
      return within({"inputs", types.size()}, [&] { return read_type(type); });
    }));
  }
  return describe(GraphSpec::of(spec, std::move(types)));
}

Descriptor Descriptor::gather(const TensorType& data, const TensorType& indices,
                              const GatherOptions& options) {
  return of(op::gather(options), {data, indices});
}

Descriptor Descriptor::one_hot(const TensorType& indices, const OneHotOptions& options) {
  return one_hot(indices, {}, options);
}

Descriptor Descriptor::one_hot(const TensorType& indices, const std::vector<TensorType>& values,
                               const OneHotOptions& options) {
  std::vector<TensorType> inputs{indices};
  inputs.insert(inputs.end(), values.begin(), values.end());
  return of(op::one_hot(options), inputs);
}

Descriptor Descriptor::reduce_max(const TensorType& data, const ReduceOptions& options) {
  return of(op::reduce_max(options), {data});
}

Descriptor Descriptor::concat(const std::vector<TensorType>& pieces, const ConcatOptions& options) {
  return of(op::concat(options), pieces);
}

Descriptor Descriptor::split(const TensorType& data, const SplitOptions& options) {
  return of(op::split(options), {data});
}

Descriptor Descriptor::with_outputs(const std::vector<TensorType>& outputs) const {
  if (outputs.size() != state_->outputs.size()) {
    refuse("{}: {} outputs are given, but the op has {}", type(), outputs.size(), state_->outputs.size());
  }
  GraphSpec graph = state_->given;
  if (graph.is_single_op) graph.nodes[0].op.outputs.resize(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    TensorSpec& request = graph.is_single_op ? graph.nodes[0].op.outputs[i] : graph.outputs[i].request;
    request = with_context(type(), [&] {
      return within({"outputs", i}, [&] { return read_spec(outputs[i]); });
    });
    if (!request.quantization) request.quantization = state_->outputs[i].quantization;
  }
  return describe(std::move(graph));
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
  read_json_list(text, [&](const Json& entry) { descriptors.push_back(read_listed_descriptor(entry)); });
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
