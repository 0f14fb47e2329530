#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "generator/base/arithmetic.h"
#include "runtime/model/rewrites/rewrites.h"

namespace kiln::model {
namespace {

/// It is the same for every device, so that a model's descriptor is too.
constexpr std::int64_t most_weight_bytes = 128 << 20;
/// A file may claim any size, and the work must not grow with a claim that is about to be refused.
constexpr std::int64_t most_pieces = 256;

/// An axis of a value.
struct Cut {
  ValueId value;
  std::int64_t axis;
};

class WeightSplitter {
 public:
  explicit WeightSplitter(Graph& graph) : graph_(graph) {}

  void run() {
    std::map<ValueId, std::vector<NodeId>> readers;
    for (const NodeId id : graph_.order) {
      const std::optional<Cut> factor = cut_of_reader(graph_.nodes[id]);
      const std::optional<Cut> weight = factor ? stored_beneath(*factor) : std::nullopt;
      const auto bytes = static_cast<std::int64_t>(weight ? graph_.bytes(weight->value) : 0);
      if (weight && bytes > most_weight_bytes && bytes <= most_pieces * most_weight_bytes)
        readers[weight->value].push_back(id);
    }
    for (const auto& [weight, nodes] : readers) {
      if (!has_only_readers(weight, nodes)) continue;
      for (const NodeId id : nodes) split(graph_.nodes[id]);
    }
    graph_.tidy();
  }

 private:
  /// The axis of its weights along which a node can be cut.
  std::optional<Cut> cut_of_reader(const Node& node) const {
    if (graph_.is_constant(node.outputs[0])) return std::nullopt;
    if (node.is_one_of({"matmul", "matmul_integer"})) {
      const Cut columns{node.inputs[1], std::ssize(graph_.dims(node.inputs[1])) - 1};
      const Cut rows{node.inputs[0], std::ssize(graph_.dims(node.inputs[0])) - 2};
      if (columns.axis > 0 && stored_beneath(columns)) return columns;
      return node.is("matmul") && rows.axis >= 0 ? std::optional(rows) : std::nullopt;
    }
    if (node.is_one_of({"conv", "conv_integer", "conv_transpose"}) && node.integer("groups", 1) == 1)
      return Cut{node.inputs[1], node.is("conv_transpose") ? 1 : 0};
    if (!node.is("gather") || node.integer("axis", 0) != 0) return std::nullopt;
    const auto* rule = node.attribute<std::string>("out_of_range");
    return rule == nullptr || *rule == "error" ? std::optional(Cut{node.inputs[0], 0}) : std::nullopt;
  }

  /// The same axis of the first input of the node that makes the value, if that node can be done piece by
  /// piece.
  std::optional<Cut> beneath(Cut cut) const {
    const Node* node = graph_.producer(cut.value);
    if (node == nullptr || node->inputs.empty() || (graph_.is_constant(cut.value) && !node->is_view()))
      return std::nullopt;
    const ValueId input = node->inputs[0];
    const auto rank = std::ssize(graph_.dims(input));
    if (node->is("transpose")) {
      const auto* order = node->attribute<Extents>("perm");
      return Cut{input, order != nullptr ? ((*order)[cut.axis].number() + rank) % rank : rank - 1 - cut.axis};
    }
    const bool keeps_axis =
        node->is_one_of({"cast", "dequantize", "identity"}) || (node->is("reshape") && cut.axis == 0);
    const bool cuts_blocks = node->is("dequantize") && node->integer("block_size", 0) > 0 &&
                             (node->integer("axis", 1) + rank) % rank == cut.axis;
    return keeps_axis && !cuts_blocks && rank > 0 &&
                   graph_.dims(input)[cut.axis] == graph_.dims(cut.value)[cut.axis]
               ? std::optional(Cut{input, cut.axis})
               : std::nullopt;
  }

  /// The constant that the device would hold for the value.
  std::optional<Cut> stored_beneath(Cut cut) const {
    constexpr int deepest = 16;
    for (int depth = 0; const std::optional<Cut> next = beneath(cut); ++depth) {
      if (depth == deepest) return std::nullopt;
      cut = *next;
    }
    return graph_.is_constant(cut.value) ? std::optional(cut) : std::nullopt;
  }

  /// If anything else read the weight, the device would hold it twice.
  bool has_only_readers(ValueId weight, const std::vector<NodeId>& nodes) const {
    std::set<NodeId> known(nodes.begin(), nodes.end());
    Values on_the_way{weight};
    for (const NodeId id : nodes) {
      for (Cut cut = cut_of_reader(graph_.nodes[id]).value(); cut.value != weight; cut = beneath(cut).value())
        known.insert(graph_.values[on_the_way.emplace_back(cut.value)].node);
    }
    return std::ranges::all_of(on_the_way, [&](ValueId id) {
      return std::ranges::all_of(graph_.values[id].readers,
                                 [&](NodeId reader) { return known.contains(reader); });
    });
  }

  ValueId sliced(Cut cut, std::int64_t start, std::int64_t end) {
    return graph_.apply(OpSpec("slice")
                            .with("starts", Extents{start})
                            .with("ends", Extents{end})
                            .with("axes", Extents{cut.axis}),
                        {cut.value});
  }

  /// Scales, zero points and biases that run along the cut axis are cut with it.
  void slice_companions(Values& inputs, std::size_t first, Cut cut, std::int64_t start, std::int64_t end) {
    const Extents whole = graph_.dims(cut.value);
    for (ValueId& id : std::span(inputs).subspan(std::min(first, inputs.size()))) {
      const Extents& dims = graph_.dims(id);
      const std::int64_t axis = dims.size() == whole.size() ? cut.axis : 0;
      if (!dims.empty() && dims[axis] == whole[cut.axis]) id = sliced({id, axis}, start, end);
    }
  }

  ValueId piece_of(Cut cut, std::int64_t start, std::int64_t end) {
    const std::optional<Cut> next = beneath(cut);
    if (!next) {
      const ValueId piece = sliced(cut, start, end);
      graph_.nodes[graph_.values[piece].node].is_stored = true;
      graph_.values[piece].name = fmt::format("{}[{}:{}]", graph_.values[cut.value].name, start, end);
      return piece;
    }
    const Node& node = *graph_.producer(cut.value);
    Values inputs = node.inputs;
    inputs[0] = piece_of(*next, start, end);
    ValueType type = graph_.values[cut.value].type;
    type.dims[cut.axis] = end - start;
    if (node.is("reshape")) return graph_.reshape(inputs[0], type.dims);
    const auto rank = std::ssize(type.dims);
    if (node.is("dequantize") &&
        (node.integer("block_size", 0) > 0 || (node.integer("axis", 1) + rank) % rank == cut.axis))
      slice_companions(inputs, 1, *next, start, end);
    return graph_.apply(node.op, inputs);
  }

  void split(const Node& node) {
    // Whole tiles keep the pieces of a result aligned.
    constexpr std::int64_t tile = 64;
    graph_.start_replacing(node);
    const Cut cut = cut_of_reader(node).value();
    const std::int64_t length = graph_.dims(cut.value)[cut.axis].number();
    const auto line_bytes =
        static_cast<std::int64_t>(graph_.bytes(stored_beneath(cut).value().value)) / length;
    const std::int64_t most = std::max<std::int64_t>(most_weight_bytes / line_bytes, 1);
    const std::int64_t multiple = most >= tile ? tile : 1;
    const std::int64_t step =
        round_up(ceil_div(length, ceil_div(length, most / multiple * multiple)), multiple);
    graph_.replace(node.outputs[0],
                   node.is("gather") ? looked_up(node, length, step) : multiplied(node, cut, length, step));
  }

  ValueId multiplied(const Node& node, Cut cut, std::int64_t length, std::int64_t step) {
    const bool is_matmul = node.is_one_of({"matmul", "matmul_integer"});
    const bool is_left = cut.value != node.inputs[1];
    // A vector on the right leaves the result no axis of columns.
    const std::int64_t axis = !is_matmul ? 1 : is_left && graph_.dims(node.inputs[1]).size() > 1 ? -2 : -1;
    Values results;
    for (std::int64_t start = 0; start < length; start += step) {
      const std::int64_t end = std::min(start + step, length);
      Values inputs = node.inputs;
      inputs[is_left ? 0 : 1] = piece_of(cut, start, end);
      slice_companions(inputs, node.is_one_of({"matmul_integer", "conv_integer"}) ? 3 : 2, cut, start, end);
      results.push_back(graph_.apply(node.op, inputs));
    }
    return graph_.apply(OpSpec("concat").with("axis", axis), results);
  }

  ValueId looked_up(const Node& node, std::int64_t length, std::int64_t step) {
    // A look-up among the numbers of the rows wraps and checks the indices as the whole table would.
    const ValueId rows = graph_.apply(
        node.op, {graph_.apply(OpSpec("iota").with("dims", Extents{length}), {}), node.inputs[1]});
    Extents each_row = graph_.dims(rows);
    each_row.resize(graph_.dims(node.outputs[0]).size(), 1);
    std::optional<ValueId> result;
    for (std::int64_t start = 0; start < length; start += step) {
      const ValueId first = graph_.filled({DType::i64, {}}, start);
      const ValueId piece = piece_of({node.inputs[0], 0}, start, std::min(start + step, length));
      const ValueId found = graph_.apply(OpSpec("gather").with("out_of_range", OutOfRange::clamp),
                                         {piece, graph_.apply("sub", {rows, first})});
      result = !result ? found
                       : graph_.apply("where", {graph_.apply("less", {graph_.reshape(rows, each_row), first}),
                                                *result, found});
    }
    return result.value();
  }

  Graph& graph_;
};

}  // namespace

void split_large_weights(Graph& graph) {
  WeightSplitter(graph).run();
}

}  // namespace kiln::model
