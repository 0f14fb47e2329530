// Random ops. Each element is a hash of its place and of the run's seed, so no state passes between them.
#include <bit>
#include <numbers>

#include "generator/base/dtype.h"
#include "runtime/model/onnx/ops/expression.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

/// The generator is SplitMix64.
class Noise {
 public:
  Noise(Translation& t, const Extents& dims) : bits_(draw(t, dims)) {}

  /// Each is from 0 up to 1, and the two are independent.
  Expression first() const { return fraction(shifted(bits_, 40)); }
  Expression second() const { return fraction(bits_.through("bitwise_and", word(bits_, 0xFFFFFF))); }

  Expression normal() const {
    const Expression radius = ((first().number(1) - first()).through("log") * -2.0).through("sqrt");
    return radius * (second() * (2 * std::numbers::pi)).through("cos");
  }

 private:
  static Expression word(Expression like, std::uint64_t value) {
    return like.with(like.t->filled(DType::u64, {}, value));
  }
  static Expression shifted(Expression x, std::uint64_t count) {
    return x.through("right_shift", word(x, count));
  }
  static Expression fraction(Expression x) { return x.cast(DType::i32).cast(DType::f32) * 0x1p-24; }

  static Expression mixed(Expression start, Expression steps) {
    Expression x = start + steps * word(start, 0x9E3779B97F4A7C15U);
    x = x.through("bitwise_xor", shifted(x, 30)) * word(x, 0xBF58476D1CE4E5B9U);
    x = x.through("bitwise_xor", shifted(x, 27)) * word(x, 0x94D049BB133111EBU);
    return x.through("bitwise_xor", shifted(x, 31));
  }

  static Expression draw(Translation& t, const Extents& dims) {
    const std::optional<double> own = t.attribute<double>("seed");
    const Expression seed = Expression{&t, t.seeds()}.at(0, own ? 0 : 1);
    const Expression key =
        mixed(seed, word(seed, own ? std::bit_cast<std::uint64_t>(*own) + 1 : t.node_number() + 2));
    const Expression places = key.with(t.apply(OpSpec("iota").with("dims", Extents{product_of(dims)}), {}));
    return mixed(key, places.cast(DType::u64)).reshape(dims);
  }

  Expression bits_;
};

OnnxOp random_tensor(std::string_view name, bool is_normal, bool has_input) {
  return {name, 1, has_input ? 1U : 0U, [=](Translation& t) -> Values {
            const std::optional<Dims> shape = has_input ? std::nullopt : t.attribute<Dims>("shape");
            if (!has_input && !shape) refuse("the attribute \"shape\" is missing");
            const Noise noise(t, shape ? extents_of(*shape) : Extents(t.dims(t.input(0))));
            const DType dtype = dtype_of(
                t.integer("dtype", has_input ? t.shape(t.input(0)).element : element_of(DType::f32)));
            if (!is_float(dtype)) refuse("its dtype must be a float, not {}", name_of(dtype));
            const double start = is_normal ? t.real("mean", 0) : t.real("low", 0);
            const Expression spread =
                is_normal ? noise.normal() * t.real("scale", 1) : noise.first() * (t.real("high", 1) - start);
            return {(spread + start).cast(dtype).id};
          }};
}

Values translate_bernoulli(Translation& t) {
  const Expression chance{&t, t.widen(t.input(0))};
  const Expression is_drawn = Noise(t, Extents(chance.dims())).first() < chance;
  return {is_drawn.cast(dtype_of(t.integer("dtype", t.shape(t.input(0)).element))).id};
}

/// The largest of the logits plus Gumbel noise is drawn as their softmax says.
Values translate_multinomial(Translation& t) {
  const Expression logits = real_input(t, 0, 2);
  const Extents dims{logits.dims()[0], count_attribute(t, "sample_size", 1), logits.dims()[1]};
  const Expression inside = Noise(t, dims).first().through("max", logits.number(0x1p-25));
  const Expression scores =
      logits.reshape({dims[0], 1, dims[2]}) - inside.through("log").through("neg").through("log");
  const Expression drawn = scores.through(OpSpec("arg_max").with("axis", 2).with("keep_dims", false));
  return {drawn.cast(dtype_of(t.integer("dtype", element_of(DType::i32)))).id};
}

bool has_random_node(const ModelGraph& graph, const std::vector<OnnxOp>& ops) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return std::ranges::count(ops, node.op, &OnnxOp::name) > 0 ||
           std::ranges::any_of(node.attributes, [&](const auto& attribute) {
             const auto* body = std::get_if<Subgraph>(&attribute.second);
             return body != nullptr && has_random_node(**body, ops);
           });
  });
}

}  // namespace

std::vector<OnnxOp> random_ops() {
  return {{"Bernoulli", 15, 1, translate_bernoulli},    {"Multinomial", 7, 1, translate_multinomial},
          random_tensor("RandomNormal", true, false),   random_tensor("RandomNormalLike", true, true),
          random_tensor("RandomUniform", false, false), random_tensor("RandomUniformLike", false, true)};
}

TensorType seed_type() {
  return {DType::u64, {2}};
}

ModelGraph with_seed_input(ModelGraph graph) {
  graph.takes_seed = has_random_node(graph, random_ops());
  if (graph.takes_seed)
    graph.inputs.push_back({"kiln:seed", element_of(seed_type().dtype), {{{seed_type().dims[0], ""}}}});
  return graph;
}

}  // namespace kiln::importer
