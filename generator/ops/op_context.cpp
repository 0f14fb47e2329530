#include "generator/ops/op_context.h"

#include <bit>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/json/spelling.h"

namespace kiln {

OpContext::OpContext(const OpDefinition& op, Fields& fields, flow::Builder& flow,
                     const std::vector<Operand>& inputs, DimOrder order)
    : fields_(fields), flow_(flow), order_(order), attributes_(fmt::format(R"("type":"{}")", op.name)) {
  if (count_of(inputs) < op.inputs.fewest || count_of(inputs) > op.inputs.most)
    refuse("takes {}, not {}", op.inputs.roles, inputs.size());
  for (const Operand& input : inputs) {
    inputs_.push_back(input.type);
    values_.push_back(input.value);
  }
  requested_ = read_requested_outputs(fields, order);
}

flow::ValueId OpContext::number(int position) {
  const ValueType& type = inputs_[position];
  if (type.quantization) refuse("{} is quantized; dequantize it first", to_string(type));
  if (type.dtype == DType::boolean) refuse("takes numbers, not bool; cast it first");
  if (type.dtype == DType::f64) refuse("arithmetic on f64 is not supported");
  return flow_.widen(values_[position]);
}

flow::ValueId OpContext::real(int position) {
  const flow::ValueId value = number(position);
  if (!is_float(inputs_[position].dtype))
    refuse("takes f32, f16 or bf16, not {}", name_of(inputs_[position].dtype));
  return value;
}

int OpContext::resolve_axis(std::string_view key, std::int64_t axis, std::size_t rank) const {
  const auto count = static_cast<std::int64_t>(rank);
  if (count == 0) refuse("{} {} is out of range: a tensor of rank 0 has no axes", key, axis);
  if (axis < -count || axis >= count) {
    refuse("{} {} is out of range for rank {}; expected {} to {}", key, axis, rank, -count, count - 1);
  }
  const std::int64_t wrapped = axis < 0 ? axis + count : axis;
  return static_cast<int>(order_ == DimOrder::innermost_first ? count - 1 - wrapped : wrapped);
}

int OpContext::axis(std::size_t rank, std::optional<int> fallback) {
  if (!fallback) fields_.require("axis");
  const int axis = resolve_axis("axis", fields_.integer("axis").value_or(fallback.value_or(0)), rank);
  record("axis", fmt::to_string(axis));
  return axis;
}

std::optional<flow::Dims> OpContext::extents(std::string_view key) {
  std::optional<flow::Dims> list = fields_.extents(key);
  if (list) flow_.note_names(*list);
  return list;
}

flow::Dims OpContext::required_extents(std::string_view key) {
  fields_.require(key);
  return extents(key).value_or(flow::Dims{});
}

Extent OpContext::as_extent(const Extent& value, const std::string& complaint) {
  flow_.require_at_most(0, value, complaint);
  return excess(value);
}

std::optional<std::vector<std::int64_t>> OpContext::one_for_each_axis(std::string_view key,
                                                                      std::size_t rank) {
  std::optional<std::vector<std::int64_t>> numbers = fields_.integers(key);
  if (numbers && numbers->size() != rank)
    refuse("{} has {} entries, but the rank is {}", key, numbers->size(), rank);
  return numbers;
}

bool OpContext::flag(std::string_view key) {
  const bool value = fields_.flag(key).value_or(false);
  record(key, fmt::to_string(value));
  return value;
}

std::uint64_t OpContext::stored_value(std::string_view key, DType dtype, const Scalar& fallback) {
  return record_value(key, dtype, fields_.element(key).value_or(fallback));
}

float OpContext::number(std::string_view key, double fallback) {
  const std::uint64_t bits = record_value(key, DType::f32, fields_.number(key).value_or(fallback));
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
}

std::uint64_t OpContext::record_value(std::string_view key, DType dtype, const Scalar& value) {
  const std::uint64_t bits = with_context(key, [&] { return to_bits(dtype, value); });
  record(key, spell(from_bits(dtype, bits)));
  return bits;
}

void OpContext::record(std::string_view key, std::string_view json) {
  attributes_ += fmt::format(R"(,"{}":{})", key, json);
}

void OpContext::record(std::string_view key, const flow::Dims& numbers) {
  record(key, spell(numbers));
}

TensorSpec OpContext::requested_output() {
  reads_request_ = true;
  return requested_.empty() ? TensorSpec{} : requested_.front();
}

const std::vector<ValueType>& OpContext::set_outputs(std::vector<ValueType> inferred) {
  if (!requested_.empty() && requested_.size() != inferred.size()) {
    refuse("the op has {} outputs, but {} are described", inferred.size(), requested_.size());
  }
  requested_.resize(inferred.size());
  for (std::size_t i = 0; i < inferred.size(); ++i) {
    const std::string label = inferred.size() == 1 ? "output" : fmt::format("outputs[{}]", i);
    outputs_.push_back(
        with_context(label, [&] { return apply_request(std::move(inferred[i]), requested_[i], order_); }));
  }
  return outputs_;
}

const ValueType& OpContext::set_moved_output(flow::Dims dims) {
  return set_outputs({{inputs_[0].dtype, std::move(dims), {}, inputs_[0].quantization}})[0];
}

std::string OpContext::spelled_as_node() const {
  return reads_request_ ? attributes_ + spell_output(outputs_[0].dtype, outputs_[0].quantization)
                        : attributes_;
}

}  // namespace kiln
