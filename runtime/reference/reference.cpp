#include "runtime/reference/reference.h"

#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/base/never_destroyed.h"
#include "runtime/reference/ops.h"

namespace kiln::reference {
namespace {

Arrays evaluate_node(const Call& call) {
  static const auto& ops = never_destroyed([] {
    OpTable all;
    for (const auto family :
         {movement_ops, indexing_ops, elementwise_ops, activation_ops, conversion_ops, reduction_ops,
          pool_ops, product_ops, resize_ops, ordering_ops, attention_ops, trigonometric_ops})
      all.merge(family());
    return all;
  }());
  if (call.type == "split") return split(call);
  if (call.type == "top_k" || call.type == "sort") return sorted(call);
  Arrays results;
  results.push_back(ops.at(call.type)(call));
  return results;
}

std::optional<std::string> first_wrong_real(const Array& actual, const Array& expected) {
  const DType dtype = expected.dtype();
  const std::size_t size = size_of(dtype);
  const auto stored = [dtype](double end) {
    return dtype == DType::f64 ? end : rounded_to(dtype, static_cast<float>(end));
  };
  for (std::size_t i = 0, count = expected.count(); i < count; ++i) {
    const double value = actual.real(i).low;
    const Interval allowed{stored(expected.real(i).low), stored(expected.real(i).high)};
    const bool both_nan = std::isnan(value) && allowed.is_nan();
    const bool is_right =
        expected.is_exact() ? std::memcmp(&actual.bits()[i * size], &expected.bits()[i * size], size) == 0 ||
                                  (both_nan && !expected.keeps_nans())
                            : allowed.holds(value) || both_nan || allowed.is_anything();
    if (is_right) continue;
    if (both_nan) return fmt::format("element {} is a NaN with other bits", i);
    return fmt::format("element {} is {:.9g}, not {:.9g} to {:.9g}", i, value, allowed.low, allowed.high);
  }
  return std::nullopt;
}

std::optional<std::string> first_wrong_whole(const Array& actual, const Array& expected) {
  for (std::size_t i = 0, count = expected.count(); i < count; ++i) {
    const Wide value = actual.whole(i).low;
    if (const Range allowed = expected.whole(i); value < allowed.low || value > allowed.high)
      return fmt::format("element {} is {}, not {} to {}", i, value, allowed.low, allowed.high);
  }
  return std::nullopt;
}

}  // namespace

std::vector<Array> evaluate(const Descriptor& descriptor, std::vector<Bytes> inputs,
                            const std::string& json) {
  const Network network(json.empty() ? descriptor.json() : json, inputs.size(), descriptor.outputs().size());
  Arrays values(network.value_count);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    values[i] = Array(descriptor.inputs()[i], std::move(inputs[i]));
  std::vector<std::size_t> uses(values.size());
  for (const std::size_t value : network.outputs) ++uses[value];
  for (const Node& node : network.nodes) {
    for (const std::size_t value : node.in) ++uses[value];
  }
  for (const Node& node : network.nodes) {
    Call call{node.type, node.attributes, {}};
    for (const std::size_t value : node.in) call.inputs.push_back(&values[value]);
    Arrays results = evaluate_node(call);
    for (std::size_t i = 0; i < node.out.size(); ++i) values[node.out[i]] = std::move(results.at(i));
    for (const std::size_t value : node.in) {
      if (--uses[value] == 0) values[value] = {};
    }
  }
  Arrays outputs;
  for (const std::size_t value : network.outputs) {
    TensorType inferred = descriptor.outputs()[outputs.size()];
    inferred.strides.clear();
    if (inferred != values[value].type()) {
      fail(ErrorCode::internal, "output {} is inferred as {}, but the reference gives {}", outputs.size(),
           to_string(inferred), to_string(values[value].type()));
    }
    outputs.push_back(--uses[value] == 0 ? std::move(values[value]) : Array(values[value]));
  }
  return outputs;
}

std::optional<std::string> first_difference(const Bytes& actual, const Array& expected) {
  if (actual.size() != expected.count() * size_of(expected.dtype()))
    return fmt::format("{} bytes are not {}", actual.size(), to_string(expected.type()));
  if (actual.empty() ||
      (expected.is_exact() && std::memcmp(actual.data(), expected.bits().data(), actual.size()) == 0))
    return std::nullopt;
  return (is_float(expected.dtype()) ? first_wrong_real : first_wrong_whole)(Array(expected.type(), actual),
                                                                             expected);
}

std::size_t count_open(const Array& expected) {
  std::size_t open = 0;
  for (std::size_t i = 0; i < expected.count(); ++i) {
    const bool is_open =
        is_float(expected.dtype())
            ? !expected.real(i).is_point() &&
                  !(expected.real(i).radius() < 0.05 * std::max(std::fabs(expected.real(i).middle()), 0.1))
            : !expected.whole(i).is_point();
    open += is_open ? 1 : 0;
  }
  return open;
}

}  // namespace kiln::reference
