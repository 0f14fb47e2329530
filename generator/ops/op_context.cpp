#include "generator/ops/op_context.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "generator/arithmetic.h"
#include "generator/descriptor/spelling.h"
#include "generator/fail.h"
#include "generator/layout/overlap.h"
#include "generator/layout/tensor_type.h"

namespace kiln {
namespace {

template <typename Read>
auto read_tensors(std::string_view key, const Json& list, DimOrder order, Read read) {
  if (!list.is_array()) refuse("{}: expected a list of tensors, found {}", key, describe(list));
  if (list.size() > max_tensors) refuse("{} {} are over the limit of {}", list.size(), key, max_tensors);
  std::vector<std::invoke_result_t<Read, Fields&, DimOrder>> tensors;
  for (const Json& item : list) {
    tensors.push_back(with_context(fmt::format("{}[{}]", key, tensors.size()), [&] {
      Fields fields(item);
      return read(fields, order);
    }));
  }
  return tensors;
}

TensorType apply_request(TensorType type, const TensorSpec& request, DimOrder order) {
  if (request.dtype && *request.dtype != type.dtype) {
    refuse("dtype is {}, but the op gives {}", name_of(*request.dtype), name_of(type.dtype));
  }
  if (request.dims && *request.dims != type.dims) {
    const auto written = [order](std::vector<std::int64_t> dims) {
      if (order == DimOrder::innermost_first) std::ranges::reverse(dims);
      return fmt::format("[{}]", fmt::join(dims, ", "));
    };
    refuse("dims are {}, but the op gives {}", written(*request.dims), written(type.dims));
  }
  if (request.quantization && request.quantization != type.quantization) {
    refuse("scale and zero_point must pass through unchanged, and the op gives {}", to_string(type));
  }
  type.strides = request.strides;
  type = checked_type(std::move(type));
  if (const Overlap overlap = overlaps_itself(type); overlap != Overlap::no) {
    refuse("the strides of {} {} elements overlap", to_string(type),
           overlap == Overlap::yes ? "make" : "may make");
  }
  return type;
}

bool has_work(const ir::Region& region) {
  return std::ranges::count(region.loops, 0, &ir::Loop::extent) == 0;
}

void add_buffers(ir::Program& program, ir::Role role, const std::vector<TensorType>& types) {
  for (int position = 0; position < count_of(types); ++position) program.buffers.push_back({role, position});
}

}  // namespace

OpContext::OpContext(const OpDefinition& op, Fields& fields) : fields_(fields) {
  fields_.expect(op.attributes);
  fields_.expect({"inputs", "output", "outputs", "dim_order"});
  fields_.expect(tensor_keys());
  fields_.refuse_unknown_keys();
  order_ =
      static_cast<DimOrder>(fields_.choice("dim_order", {"outermost_first", "innermost_first"}).value_or(0));
  state_.type = op.name;
  state_.attributes = fmt::format(R"("type":"{}")", op.name);
  read_inputs(op);
  read_requested_outputs();
}

void OpContext::read_inputs(const OpDefinition& op) {
  const auto short_key = std::ranges::find_if(tensor_keys(), [&](auto key) { return fields_.has(key); });
  if (const Json* list = fields_.find("inputs")) {
    if (short_key != tensor_keys().end()) {
      refuse(R"("{}" describes a single input and cannot stand beside "inputs")", *short_key);
    }
    state_.inputs = read_tensors("inputs", *list, order_, read_input_type);
  } else if (short_key != tensor_keys().end()) {
    state_.inputs = {read_input_type(fields_, order_)};
  } else {
    refuse(R"("inputs" is missing; a single input may be given as "dims" and "dtype")");
  }
  const int count = count_of(state_.inputs);
  if (count < op.fewest_inputs || count > op.most_inputs) refuse("takes {}, not {}", op.input_roles, count);
  add_buffers(state_.lowered, ir::Role::input, state_.inputs);
}

void OpContext::read_requested_outputs() {
  const Json* one = fields_.find("output");
  const Json* list = fields_.find("outputs");
  if (one != nullptr && list != nullptr) refuse(R"(give "output" or "outputs", not both)");
  if (list != nullptr) requested_ = read_tensors("outputs", *list, order_, read_tensor_spec);
  if (one == nullptr) return;
  requested_ = {with_context("output", [&] {
    Fields fields(*one);
    return read_tensor_spec(fields, order_);
  })};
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

void OpContext::record(std::string_view key, std::string_view json) {
  state_.attributes += fmt::format(R"(,"{}":{})", key, json);
}

const std::vector<TensorType>& OpContext::set_outputs(std::vector<TensorType> inferred) {
  if (!requested_.empty() && requested_.size() != inferred.size()) {
    refuse("the op has {} outputs, but {} are described", inferred.size(), requested_.size());
  }
  requested_.resize(inferred.size());
  for (std::size_t i = 0; i < inferred.size(); ++i) {
    const std::string label = inferred.size() == 1 ? "output" : fmt::format("outputs[{}]", i);
    state_.outputs.push_back(
        with_context(label, [&] { return apply_request(std::move(inferred[i]), requested_[i], order_); }));
  }
  add_buffers(state_.lowered, ir::Role::output, state_.outputs);
  return state_.outputs;
}

ir::Access OpContext::input_access(int position) const {
  return {.buffer = position, .strides = strides_of(state_.inputs[position])};
}

ir::Access OpContext::output_access(int position) const {
  return {.buffer = count_of(state_.inputs) + position, .strides = strides_of(state_.outputs[position])};
}

void OpContext::add_region(ir::Region region) {
  if (has_work(region)) state_.lowered.regions.push_back(std::move(region));
}

void OpContext::add_check(ir::Region region) {
  if (has_work(region)) state_.lowered.checks.push_back(std::move(region));
}

Descriptor::State OpContext::finish() && {
  state_.json = spell_descriptor(state_.attributes, state_.inputs, state_.outputs);
  return std::move(state_);
}

}  // namespace kiln
