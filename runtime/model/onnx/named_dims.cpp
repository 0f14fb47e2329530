#include "runtime/model/onnx/named_dims.h"

#include <algorithm>
#include <set>

#include "generator/base/encoding.h"
#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/extent/formula.h"

namespace kiln::importer {
namespace {

std::set<std::string> open_dims(const std::vector<Declaration>& tensors) {
  std::set<std::string> names;
  for (const Declaration& tensor : tensors) {
    for (const DeclaredDim& dim : all_named(tensor)) {
      if (!dim.extent) names.insert(dim.name);
    }
  }
  return names;
}

/// Nothing for text that is not a formula, and where `meaning` refuses.
std::optional<Extent> read_formula(const std::string& text,
                                   const std::function<Extent(std::string)>& meaning) {
  try {
    return parse_extent(text, meaning);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// The dims' names, and the names in those that are formulas.
std::set<std::string> settable_names(const std::vector<Declaration>& tensors) {
  std::set<std::string> names;
  for (const std::string& dim : open_dims(tensors)) {
    names.insert(dim);
    std::vector<std::string> parts;
    add_names(read_formula(dim, Extent::named).value_or(0), parts);
    names.insert(parts.begin(), parts.end());
  }
  return names;
}

/// As a name that a formula can hold: `past + 1` becomes `past_plus_1`, and `pixels:0` `pixels.0`.
std::string plain_name(const std::string& name) {
  std::string plain;
  for (std::string_view rest = name; !rest.empty();) {
    const unsigned char first = rest[0];
    const std::size_t foreign = foreign_letter_length(rest);
    if (foreign > 0) {
      plain += rest.substr(0, foreign);
    } else if (first <= 127 && (std::isalnum(first) != 0 || first == '_' || first == '.' || first == ':')) {
      plain += static_cast<char>(first == ':' ? '.' : first);
    } else {
      if (!plain.ends_with('_')) plain += '_';
      if (first == '+') plain += "plus_";
    }
    rest.remove_prefix(std::max<std::size_t>(foreign, 1));
  }
  return plain.find_first_of(".0123456789") == 0 ? "_" + plain : plain;
}

}  // namespace

// A dim of an input that looks like a formula gets a name of its own. ONNX gives it no meaning, and exporters
// write `past + 1` for a mask that is `past + sequence` long.
NamedDims::NamedDims(const std::vector<Declaration>& inputs, const Sizes& fixed)
    : meanings_(fixed.begin(), fixed.end()) {
  const std::set<std::string> open = open_dims(inputs);
  std::set<std::string> taken = settable_names(inputs);
  for (const std::string& own : open) {
    const std::string plain = plain_name(own);
    std::string name = plain;
    for (int suffix = 2; plain != own && !taken.insert(name).second; ++suffix)
      name = fmt::format("{}_{}", plain, suffix);
    if (meanings_.emplace(own, Extent::named(name)).second) names_[name] = own;
  }
}

Sizes NamedDims::fixed_by(const ModelGraph& graph, const Sizes& flags) {
  const NamedDims unfixed(graph.inputs, {});
  const std::set<std::string> of_inputs = settable_names(graph.inputs);
  std::set<std::string> of_others = settable_names(graph.intermediates);
  of_others.merge(settable_names(graph.outputs));
  Sizes fixed;
  for (const auto& [name, extent] : flags) {
    if (extent < 0) refuse("the dim \"{}\" cannot be {}", name, extent);
    const auto made = unfixed.names_.find(name);
    if (made == unfixed.names_.end() && !of_inputs.contains(name) && !of_others.contains(name)) {
      if (of_inputs.empty()) refuse("it has no dim named \"{}\": all its inputs have fixed shapes", name);
      refuse("it has no dim named \"{}\"; {}", name, suggestion(name, {of_inputs.begin(), of_inputs.end()}));
    }
    const std::string& own = made == unfixed.names_.end() ? name : made->second;
    if (!fixed.emplace(own, extent).second) refuse("the dim \"{}\" is given twice", own);
  }
  const NamedDims given(graph.inputs, fixed);
  for (const auto& [name, own] : given.names_) {
    const std::optional<Extent> value = read_formula(own, [&](const std::string& part) {
      return fixed.contains(part) ? Extent(fixed.at(part)) : Extent::named(part);
    });
    if (value && value->is_fixed() && value->number() >= 0) fixed[own] = value->number();
  }
  return fixed;
}

std::optional<Shape> NamedDims::shape_of(const Declaration& input) const {
  if (input.element == 0) return std::nullopt;
  if (!input.dims) refuse("it does not declare the rank of its input \"{}\"", input.name);
  Shape shape{input.element, {}};
  for (const DeclaredDim& dim : all_named(input))
    shape.dims.push_back(dim.extent ? *dim.extent : meanings_.at(dim.name));
  return shape;
}

std::optional<Extent> NamedDims::meaning_of(const DeclaredDim& dim) const {
  if (dim.extent) return *dim.extent;
  if (const auto found = meanings_.find(dim.name); found != meanings_.end()) return found->second;
  const std::optional<Extent> value = read_formula(dim.name, [&](const std::string& part) {
    if (!meanings_.contains(part)) refuse("no input has the dim \"{}\"", part);
    return meanings_.at(part);
  });
  return value && !surely_below(*value, 0) ? std::optional(excess(*value)) : std::nullopt;
}

std::string describe_declared(const Declaration& tensor) {
  std::string text = describe_element(tensor.element);
  if (!tensor.dims) return text;
  std::vector<std::string> dims;
  for (const DeclaredDim& dim : *tensor.dims)
    dims.push_back(dim.extent ? fmt::to_string(*dim.extent) : dim.name.empty() ? "?" : dim.name);
  return fmt::format("{}[{}]", text, fmt::join(dims, ", "));
}

std::vector<DeclaredDim> all_named(const Declaration& tensor) {
  std::vector<DeclaredDim> dims = tensor.dims.value_or(std::vector<DeclaredDim>{});
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    std::string& name = dims[axis].name;
    if (name.empty() || name == "?" || name == "-1") name = fmt::format("{}:{}", tensor.name, axis);
  }
  return dims;
}

}  // namespace kiln::importer
