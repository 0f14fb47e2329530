#include <algorithm>
#include <cmath>

#include "generator/base/dtype.h"
#include "runtime/model/rewrites/rewrites.h"

namespace kiln::model {
namespace {

/// Follows a product with the values back to the queries and the keys.
class SpelledAttention {
 public:
  explicit SpelledAttention(Graph& graph) : graph_(graph) {}

  void rewrite(const Node& product) {
    const ValueId weights = without_nan_guard(product.inputs[0]);
    const Node* softmax = taken(weights, "softmax");
    if (softmax == nullptr || !is_real(product.inputs[1]) || !runs_along_keys(*softmax)) return;
    const Node* scores = product_beneath(softmax->inputs[0]);
    if (scores == nullptr) return;
    const ValueId q = unscaled(scores->inputs[0]);
    const ValueId turned_k = unscaled(scores->inputs[1]);
    const Extents& dims = graph_.dims(scores->outputs[0]);
    const auto has_heads = [&](ValueId id) {
      const Extents& own = graph_.dims(id);
      return own.size() == 4 && own[0] == dims[0] && own[1] == dims[1];
    };
    if (!has_heads(q) || !has_heads(turned_k) || !has_heads(product.inputs[1]) ||
        dims != graph_.dims(product.inputs[0]) || !std::isnormal(static_cast<float>(scale_)))
      return;

    graph_.start_replacing(product);
    for (const Node* node : taken_) graph_.join_origins(*node);
    Values operands{q, unturned(turned_k), product.inputs[1]};
    if (const ValueId k = unrepeated(operands[1]), v = unrepeated(operands[2]);
        graph_.dims(k)[1] == graph_.dims(v)[1])
      operands = {q, k, v};
    const bool is_guarded = weights != product.inputs[0];
    if (mask_) operands.push_back(is_guarded ? *mask_ : nan_where_all_hidden(*mask_));
    graph_.replace(
        product.outputs[0],
        graph_.apply(
            OpSpec("attention").with("score_scale", AttributeValue(scale_)).with("nan_to_zero", is_guarded),
            operands));
  }

 private:
  bool is_real(ValueId id) const { return arithmetic_type(graph_.dtype(id)) == DType::f32; }

  const Node* made_by(ValueId id, std::string_view type) const {
    const Node* node = graph_.producer(id);
    return node != nullptr && node->is(type) ? node : nullptr;
  }

  /// The node that makes the value, if only the pattern reads that. The kernel then stands for it.
  const Node* taken(ValueId id, std::string_view type) {
    const Node* node = made_by(id, type);
    if (node == nullptr || (graph_.only_reader(id) == nullptr && id != guarded_)) return nullptr;
    return taken_.emplace_back(node);
  }

  std::optional<double> number_in(ValueId id) const {
    const Node* constant = made_by(id, "constant");
    const double* number = constant != nullptr && product_of(graph_.dims(id)) == 1
                               ? constant->attribute<double>("value")
                               : nullptr;
    return number != nullptr ? std::optional(*number) : std::nullopt;
  }

  static bool runs_along_keys(const Node& softmax) {
    const std::int64_t axis = softmax.integer("axis", -1);
    return axis == -1 || axis == 3;
  }

  /// Exporters turn the NaN of a row that is masked whole into 0, and with it any other.
  ValueId without_nan_guard(ValueId id) {
    const Node* choice = taken(id, "where");
    const Node* negation = choice != nullptr ? taken(choice->inputs[0], "not") : nullptr;
    const Node* test = negation != nullptr ? taken(negation->inputs[0], "equal") : nullptr;
    if (test == nullptr || number_in(choice->inputs[1]) != 0.0 ||
        test->inputs != Values(2, choice->inputs[2]))
      return id;
    const auto is_in_guard = [&](NodeId reader) {
      return reader >= 0 && (&graph_.nodes[reader] == test || &graph_.nodes[reader] == choice);
    };
    if (std::ranges::all_of(graph_.values[choice->inputs[2]].readers, is_in_guard))
      guarded_ = choice->inputs[2];
    return choice->inputs[2];
  }

  /// The op gives zeros for a row that is masked whole, where a bare softmax gives NaN.
  ValueId nan_where_all_hidden(ValueId mask) {
    const OpSpec last_max = OpSpec("reduce_max").with("axis", std::int64_t{-1}).with("keep_dims", true);
    const ValueId peak = graph_.dims(mask).empty() ? mask : graph_.apply(last_max, {mask});
    return graph_.apply(OpSpec("add"), {mask, graph_.apply(OpSpec("sub"), {peak, peak})});
  }

  /// Moves a factor that is a number into the scale.
  ValueId unscaled(ValueId id) {
    const Node* node = graph_.producer(id);
    if (node == nullptr || !node->is_one_of({"div", "mul"})) return id;
    for (const std::size_t position : {1, 0}) {
      const std::optional<double> factor = number_in(node->inputs[position]);
      const ValueId other = node->inputs[1 - position];
      if (!factor || (position == 0 && node->is("div")) || graph_.dims(other) != graph_.dims(id) ||
          taken(id, node->op.type()) == nullptr)
        continue;
      scale_ *= node->is("div") ? 1 / *factor : *factor;
      return other;
    }
    return id;
  }

  const Node* product_beneath(ValueId scores) {
    const Node* sum = taken(scores, "add");
    if (sum == nullptr) return taken(unscaled(scores), "matmul");
    for (const std::size_t position : {0, 1}) {
      scale_ = 1;
      mask_ = sum->inputs[1 - position];
      if (const Node* product = taken(unscaled(sum->inputs[position]), "matmul")) return product;
    }
    return nullptr;
  }

  ValueId unturned(ValueId keys) {
    const Node* turn = made_by(keys, "transpose");
    const Extents* perm = turn != nullptr ? turn->attribute<Extents>("perm") : nullptr;
    return perm != nullptr && *perm == Extents{0, 1, 3, 2} ? turn->inputs[0]
                                                           : graph_.transpose(keys, {0, 1, 3, 2});
  }

  /// The heads before each was repeated for the queries that share it.
  ValueId unrepeated(ValueId id) const {
    const Node* joining = made_by(id, "reshape");
    const Node* repeating = joining != nullptr ? made_by(joining->inputs[0], "broadcast") : nullptr;
    const Node* parting = repeating != nullptr ? made_by(repeating->inputs[0], "reshape") : nullptr;
    if (parting == nullptr || graph_.dims(parting->inputs[0]).size() != 4) return id;
    const Extents& few = graph_.dims(parting->inputs[0]);
    const Extents& many = graph_.dims(id);
    const Extents& apart = graph_.dims(repeating->outputs[0]);
    const bool repeats = graph_.dims(parting->outputs[0]) == Extents{few[0], few[1], 1, few[2], few[3]} &&
                         apart.size() == 5 && apart == Extents{few[0], few[1], apart[2], few[2], few[3]} &&
                         many == Extents{few[0], few[1] * apart[2], few[2], few[3]};
    return repeats ? parting->inputs[0] : id;
  }

  Graph& graph_;
  std::vector<const Node*> taken_;
  ValueId guarded_ = -1;
  double scale_ = 1;
  std::optional<ValueId> mask_;
};

}  // namespace

void fuse_attention(Graph& graph) {
  for (const NodeId id : graph.order) {
    if (graph.nodes[id].is("matmul")) SpelledAttention(graph).rewrite(graph.nodes[id]);
  }
  graph.tidy();
}

}  // namespace kiln::model
