// Activations, and the other functions of one float.
#include "generator/base/dtype.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

/// Kiln's op has the attributes and the defaults of ONNX's.
OnnxOp on_floats(std::string_view name, std::int64_t since, const char* type) {
  return {name, since, 1, [type](Translation& t) -> Values {
            if (!is_float(t.dtype(t.input(0))))
              leave_out("{} is not supported", name_of(t.dtype(t.input(0))));
            OpSpec op(type);
            for (const auto& attribute : op.definition->attributes)
              op.with(attribute.name, t.attribute<double>(attribute.name));
            return {t.apply(op, {t.input(0)})};
          }};
}

Values translate_gelu(Translation& t) {
  return {
      t.apply(OpSpec("gelu").with("approximate", t.choice("approximate", {"none", "tanh"})), {t.input(0)})};
}

Values translate_prelu(Translation& t) {
  return {t.apply("prelu", {t.input(0), t.input(1)})};
}

Values translate_dropout(Translation& t) {
  t.skip("ratio");
  t.skip("seed");
  if (t.has_input(2) && to_integer(t.baked_scalar(2)) != 0) leave_out("training_mode is not supported");
  const ValueId x = t.input(0);
  if (!t.wants_output(1)) return {x};
  return {x, t.filled(t.opset() < 10 ? t.dtype(x) : DType::boolean, t.dims(x), 1.0)};
}

}  // namespace

std::vector<OnnxOp> activation_ops() {
  return {on_floats("Celu", 12, "celu"),
          on_floats("Elu", 1, "elu"),
          on_floats("HardSigmoid", 1, "hard_sigmoid"),
          on_floats("HardSwish", 14, "hard_swish"),
          on_floats("LeakyRelu", 1, "leaky_relu"),
          on_floats("Mish", 18, "mish"),
          on_floats("Selu", 6, "selu"),
          on_floats("Softplus", 1, "softplus"),
          on_floats("Softsign", 1, "softsign"),
          on_floats("Swish", 24, "swish"),
          on_floats("ThresholdedRelu", 10, "thresholded_relu"),
          on_floats("Ceil", 1, "ceil"),
          on_floats("Erf", 1, "erf"),
          on_floats("Exp", 1, "exp"),
          on_floats("Floor", 1, "floor"),
          on_floats("Log", 1, "log"),
          on_floats("Round", 1, "round"),
          on_floats("Sigmoid", 1, "sigmoid"),
          on_floats("Sqrt", 1, "sqrt"),
          on_floats("Tanh", 1, "tanh"),
          {"Dropout", 7, 3, translate_dropout},
          {"Gelu", 20, 1, translate_gelu},
          {"PRelu", 7, 2, translate_prelu}};
}

}  // namespace kiln::importer
