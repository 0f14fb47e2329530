// Einsum as products and sums, in which the fuser finds the contractions.
#include <map>

#include "generator/base/names.h"
#include "runtime/model/onnx/ops/expression.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

/// A letter for each axis. Those of an ellipsis get digits, counted from its end so that they broadcast.
std::string labels_of(std::string term, std::size_t rank) {
  if (const std::size_t dots = term.find("..."); dots != std::string::npos && rank + 3 >= term.size())
    term.replace(dots, 3, std::string("76543210").substr(max_rank - (rank + 3 - term.size())));
  if (term.size() != rank || term.find('.') != std::string::npos)
    refuse("the term \"{}\" does not suit a rank of {}", excerpt(term), rank);
  return term;
}

struct Labelled {
  /// Keeps the diagonal of the axes that share a label.
  void drop_repeats() {
    for (std::size_t later = labels.size(); later-- > 1;) {
      const std::size_t first = labels.find(labels[later]);
      if (first == later) continue;
      Extents dims = value.dims();
      value.t->assume_equal(dims[first], dims[later]);
      const Expression places = count_to(*value.t, dims[first], dims.size() - first - 1);
      dims[later] = 1;
      const auto axis = static_cast<std::int64_t>(later);
      value = value.through(OpSpec("gather_elements").with("axis", axis), places.broadcast(dims)).at(axis, 0);
      labels.erase(later, 1);
    }
  }

  void sum_all_but(std::string_view needed) {
    Dims axes;
    std::string kept;
    for (std::int64_t axis = 0; const char label : labels) {
      needed.find(label) == std::string::npos ? axes.push_back(axis) : kept.push_back(label);
      ++axis;
    }
    if (!axes.empty()) *this = {value.reduce("reduce_sum", axes, false), kept};
  }

  /// With an axis of 1 for each label that it lacks.
  Expression in_order(std::string_view order) const {
    Dims perm;
    Extents dims;
    for (const char label : order) {
      const std::size_t axis = labels.find(label);
      if (axis != std::string::npos) perm.push_back(static_cast<std::int64_t>(axis));
      dims.push_back(axis != std::string::npos ? value.dims()[axis] : 1);
    }
    return (std::ranges::is_sorted(perm) ? value : value.transpose(perm)).reshape(dims);
  }

  Expression value;
  std::string labels;
};

std::string output_labels(const std::optional<std::string>& given, const std::string& all) {
  std::map<char, int> counts;
  for (const char label : all) ++counts[label];
  std::string broadcast;
  std::string lone;
  for (const auto& [label, count] : counts) {
    if (label <= '7') broadcast.insert(broadcast.begin(), label);
    if (label > '7' && count == 1) lone.push_back(label);
  }
  if (!given) return broadcast + lone;
  std::string labels = *given;
  if (const std::size_t dots = labels.find("..."); dots != std::string::npos)
    labels.replace(dots, 3, broadcast);
  for (const char label : labels) {
    if (counts.erase(label) == 0) refuse("each label of the output must come once, and from an input");
  }
  return labels;
}

Values translate_einsum(Translation& t) {
  std::string equation = t.attribute<std::string>("equation").value_or("");
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  std::string terms = equation.substr(0, arrow);
  const auto is_allowed = [](char sign) {
    return (sign >= 'a' && sign <= 'z') || (sign >= 'A' && sign <= 'Z') || sign == '.' || sign == ',';
  };
  if (!std::ranges::all_of(terms, is_allowed) ||
      std::cmp_not_equal(std::ranges::count(terms, ',') + 1, t.input_count()))
    refuse("the equation \"{}\" must have a term of letters for each of its {} inputs", excerpt(equation),
           t.input_count());
  std::vector<Labelled> operands;
  std::string later;
  for (const ValueId id : t.all_inputs()) {
    const std::size_t comma = std::min(terms.find(','), terms.size());
    check_rank(t.dims(id).size());
    later += operands.emplace_back(Labelled{{&t, id}, labels_of(terms.substr(0, comma), t.dims(id).size())})
                 .labels;
    terms.erase(0, comma + 1);
  }
  const std::string output = output_labels(
      arrow == std::string::npos ? std::nullopt : std::optional(equation.substr(arrow + 2)), later);

  std::optional<Labelled> product;
  for (Labelled& operand : operands) {
    later.erase(0, operand.labels.size());
    operand.drop_repeats();
    if (product) {
      std::string both = product->labels;
      std::ranges::copy_if(operand.labels, std::back_inserter(both),
                           [&](char label) { return product->labels.find(label) == std::string::npos; });
      operand = {product->in_order(both) * operand.in_order(both), both};
    }
    operand.sum_all_but(later + output);
    product = operand;
  }
  return {operands.back().in_order(output).id};
}

}  // namespace

std::vector<OnnxOp> einsum_ops() {
  return {{"Einsum", 12, variadic, translate_einsum}};
}

}  // namespace kiln::importer
