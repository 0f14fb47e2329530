#include "tools/onnx/network.h"

#include <cmath>
#include <cstring>
#include <limits>

#include <kiln/runtime.h>

#include "generator/arithmetic.h"
#include "generator/descriptor/dtype.h"
#include "generator/descriptor/spelling.h"
#include "generator/fail.h"
#include "generator/layout/tensor_type.h"

namespace kiln::importer {

ValueId Network::add(Value value) {
  values.push_back(std::move(value));
  return count_of(values) - 1;
}

TensorType Network::type(ValueId id) const {
  const Value& value = values[id];
  if (!value.shape) fail(ErrorCode::unsupported, "{}", value.shapeless_because);
  if (value.shape->dims.size() > max_rank)
    fail(ErrorCode::unsupported, "a rank of {} is above the limit of {}", value.shape->dims.size(), max_rank);
  return checked_type({dtype_of(value.shape->element), value.shape->dims});
}

const std::string& Network::bytes(ValueId id) {
  for (Values pending{id}; !pending.empty();) {
    Value& value = values[pending.back()];
    if (!value.bytes && value.load) value.bytes = value.load();
    if (value.bytes) {
      pending.pop_back();
      continue;
    }
    const Step& step = steps[value.step];
    const std::size_t waiting = pending.size();
    for (const ValueId input : step.inputs) {
      if (!values[input].bytes) pending.push_back(input);
    }
    if (pending.size() > waiting) continue;
    try {
      evaluate(step);
    } catch (const Error& error) {
      refuse("cannot fold \"{}\": {}", value.name, error.what());
    }
  }
  return *values[id].bytes;
}

/// The CPU back end does the folding, so that a constant gets the value that a kernel would give it.
void Network::evaluate(const Step& step) {
  static Runtime host({.device = "cpu", .use_disk_cache = false, .threads = 1});
  std::vector<TensorType> types;
  std::vector<Tensor> operands;
  for (const ValueId input : step.inputs) {
    const std::string& held = *values[input].bytes;
    operands.push_back(host.empty(types.emplace_back(type(input))));
    host.write(operands.back(), held.data(), held.size());
  }
  const std::vector<Tensor> results =
      host.run(Descriptor::parse(spell_descriptor(step.attributes, types)), operands);
  for (std::size_t i = 0; i < results.size(); ++i) {
    std::string held(results[i].type().span_bytes(), '\0');
    host.read(results[i], held.data(), held.size());
    values[step.outputs[i]].bytes = std::move(held);
  }
}

std::vector<Scalar> Network::elements(ValueId id) {
  const DType dtype = type(id).dtype;
  const std::string& held = bytes(id);
  std::vector<Scalar> numbers;
  for (std::size_t at = 0; at < held.size(); at += size_of(dtype)) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &held[at], size_of(dtype));
    numbers.push_back(from_bits(dtype, dtype == DType::boolean && bits != 0 ? 1 : bits));
  }
  return numbers;
}

std::string pack_elements(DType dtype, const std::vector<Scalar>& elements) {
  std::string bytes;
  for (const Scalar& element : elements) {
    const std::uint64_t bits = to_bits(dtype, element);
    bytes.append(reinterpret_cast<const char*>(&bits), size_of(dtype));
  }
  return bytes;
}

double to_double(const Scalar& number) {
  return std::visit([](auto held) { return static_cast<double>(held); }, number);
}

double overflow_to_infinity(DType dtype, double number) {
  if (!is_float(dtype)) return number;
  const double largest = -to_double(from_bits(dtype, lowest_bits(dtype) - 1));
  const double half_step = std::ldexp(0.5, std::ilogb(largest) - mantissa_bits(dtype));
  return std::fabs(number) >= largest + half_step ? number * std::numeric_limits<double>::infinity() : number;
}

std::int64_t to_integer(const Scalar& number) {
  const auto* real = std::get_if<double>(&number);
  return static_cast<std::int64_t>(to_bits(DType::i64, real != nullptr ? std::trunc(*real) : number));
}

}  // namespace kiln::importer
