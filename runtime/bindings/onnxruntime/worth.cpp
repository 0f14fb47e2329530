// The rates are rough figures for a few cores beside a GPU. Only their proportions matter.
#include "runtime/bindings/onnxruntime/worth.h"

namespace kiln::provider {
namespace {

using importer::Network;
using importer::ValueId;

constexpr double multiply_adds_a_second = 5e10;
constexpr double host_bytes_a_second = 2e10;
constexpr double transfer_bytes_a_second = 1e10;
constexpr double seconds_a_transfer = 2e-5;
constexpr std::int64_t usual_named_extent = 32;

double usual(const Extent& extent) {
  return static_cast<double>(extent.typical(usual_named_extent));
}

double usual_bytes(const Network& network, ValueId id) {
  return usual(network.element_count(id)) *
         size_of(importer::find_dtype(network.values[id].shape->element).value_or(DType::u8));
}

/// The terms in the sum of each result.
double sum_length(const Network& network, const importer::Step& step) {
  const auto dims = [&](std::size_t position) { return network.values[step.inputs[position]].shape->dims; };
  const std::string_view type = step.op.type();
  if (type.starts_with("matmul")) return usual(dims(0).back());
  if (type.starts_with("conv")) return usual(product_of(dims(1))) / std::max(usual(dims(1)[0]), 1.0);
  return type == "attention" ? 2 * usual(dims(1)[2]) : 0;
}

}  // namespace

bool is_worth_transfers(const Network& network) {
  double saved = 0;
  for (const importer::NetworkNode& node : network.nodes) {
    if (node.fate != importer::Fate::translated ||
        importer::is_one_of(node.op, {"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}))
      continue;
    for (const ValueId id : node.outputs) saved += 2 * usual_bytes(network, id) / host_bytes_a_second;
    for (int number = node.first_step; number < node.end_step; ++number) {
      const importer::Step& step = network.steps[number];
      const double terms = sum_length(network, step);
      if (terms == 0) continue;
      // With few rows, reading the weights takes the longer.
      saved += std::max(terms * usual(network.element_count(step.outputs[0])) / multiply_adds_a_second,
                        usual_bytes(network, step.inputs[1]) / host_bytes_a_second);
    }
  }
  for (const importer::Values* moved : {&network.inputs, &network.outputs}) {
    for (const ValueId id : *moved)
      saved -= seconds_a_transfer + usual_bytes(network, id) / transfer_bytes_a_second;
  }
  return saved > 0;
}

}  // namespace kiln::provider
