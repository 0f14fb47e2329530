#include "runtime/model/onnx/ops/ops.h"

#include "generator/base/never_destroyed.h"

namespace kiln::importer {
namespace {

const std::map<std::string_view, OnnxOp>& ops_by_name() {
  static const auto& table = never_destroyed([] {
    std::map<std::string_view, OnnxOp> ops;
    for (const auto family :
         {constant_ops,  conversion_ops,    elementwise_ops, activation_ops, movement_ops,  indexing_ops,
          reduction_ops, normalization_ops, product_ops,     window_ops,     quantized_ops, resize_ops,
          attention_ops, transformer_ops,   ordering_ops,    recurrent_ops,  sampling_ops,  fourier_ops,
          einsum_ops,    composed_ops,      random_ops}) {
      for (const OnnxOp& op : family()) ops.emplace(op.name, op);
    }
    return ops;
  }());
  return table;
}

}  // namespace

bool is_known_op(std::string_view op) {
  return op == "If" || ops_by_name().contains(op);
}

Values translate_node(Translation& t) {
  const auto found = ops_by_name().find(t.node().op);
  // An If gets here only if its condition is not known.
  if (t.node().op == "If" && t.opset() <= newest_opset) t.baked(0);
  if (found == ops_by_name().end()) leave_out("the op is not supported");
  const OnnxOp& op = found->second;
  if (t.opset() > newest_opset)
    leave_out("opset {} is newer than {}, the newest that Kiln knows", t.opset(), newest_opset);
  if (t.opset() < op.since) leave_out("the op is supported from opset {}, not in {}", op.since, t.opset());
  if (t.input_count() > op.max_inputs) leave_out("more inputs than {} are not supported", op.max_inputs);
  narrow_f64_inputs(t);
  const std::optional<ValueId> exact = fold_f64(t);
  Values outputs = exact ? Values{*exact} : op.translate(t);
  t.check_attributes_read();
  for (std::size_t i = outputs.size(); i < t.node().outputs.size(); ++i) {
    if (t.wants_output(i)) leave_out("output {} is not supported", i);
  }
  return outputs;
}

}  // namespace kiln::importer
