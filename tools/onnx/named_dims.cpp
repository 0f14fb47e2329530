#include "tools/onnx/named_dims.h"

#include <charconv>
#include <set>

#include "generator/descriptor/names.h"
#include "generator/fail.h"

namespace kiln::importer {
namespace {

std::vector<std::string> trimmed_parts(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    std::string& part = parts.emplace_back(text.substr(start, end - start));
    part.erase(part.find_last_not_of(' ') + 1).erase(0, part.find_first_not_of(' '));
    start = end + 1;
  }
  return parts;
}

std::optional<std::int64_t> factor_under(const std::string& factor, const DimValues& dims) {
  if (const auto found = dims.find(factor); found != dims.end()) return found->second;
  std::int64_t number = -1;
  const char* end = factor.data() + factor.size();
  if (std::from_chars(factor.data(), end, number).ptr != end || number < 0) return std::nullopt;
  return number;
}

/// The names in an expression that have no value.
void add_open_names(const std::string& expression, const DimValues& dims, std::set<std::string>& names) {
  for (const std::string& term : trimmed_parts(expression, '+')) {
    for (const std::string& factor : trimmed_parts(term, '*')) {
      if (!factor_under(factor, dims)) names.insert(factor);
    }
  }
}

/// An open extent with no name goes by its tensor and axis: `pixels:0`.
std::vector<DeclaredDim> all_named(const Declaration& tensor) {
  std::vector<DeclaredDim> dims = tensor.dims.value_or(std::vector<DeclaredDim>{});
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (!dims[axis].extent && (dims[axis].name.empty() || dims[axis].name == "?"))
      dims[axis].name = fmt::format("{}:{}", tensor.name, axis);
  }
  return dims;
}

void check_names_exist(const ModelGraph& graph, const DimValues& dims) {
  std::set<std::string> of_inputs;
  std::set<std::string> of_others;
  for (const auto* tensors : {&graph.inputs, &graph.intermediates, &graph.outputs}) {
    std::set<std::string>& names = tensors == &graph.inputs ? of_inputs : of_others;
    for (const Declaration& tensor : *tensors) {
      for (const DeclaredDim& dim : all_named(tensor)) {
        if (dim.extent) continue;
        names.insert(dim.name);
        add_open_names(dim.name, {}, names);
      }
    }
  }
  for (const auto& [name, extent] : dims) {
    if (of_inputs.contains(name) || of_others.contains(name)) continue;
    if (of_inputs.empty()) refuse("it has no dim named \"{}\": all its inputs have fixed shapes", name);
    refuse("it has no dim named \"{}\"; {}", name, suggestion(name, {of_inputs.begin(), of_inputs.end()}));
  }
}

std::string describe_declared(const Declaration& tensor) {
  std::string text(name_of(dtype_of(tensor.element)));
  if (!tensor.dims) return text;
  std::vector<std::string> dims;
  for (const DeclaredDim& dim : *tensor.dims)
    dims.push_back(dim.extent ? fmt::to_string(*dim.extent) : dim.name.empty() ? "?" : dim.name);
  return fmt::format("{}[{}]", text, fmt::join(dims, ", "));
}

}  // namespace

std::optional<std::int64_t> extent_under(const DeclaredDim& dim, const DimValues& dims) {
  if (dim.extent) return dim.extent;
  if (const auto found = dims.find(dim.name); found != dims.end()) return found->second;
  std::int64_t sum = 0;
  for (const std::string& term : trimmed_parts(dim.name, '+')) {
    std::int64_t product = 1;
    bool overflows = false;
    for (const std::string& factor : trimmed_parts(term, '*')) {
      const std::optional<std::int64_t> number = factor_under(factor, dims);
      if (!number) return std::nullopt;
      overflows |= __builtin_mul_overflow(product, *number, &product);
    }
    if (overflows || __builtin_add_overflow(sum, product, &sum)) refuse("the dim \"{}\" overflows", dim.name);
  }
  return sum;
}

std::vector<std::optional<Shape>> input_shapes(const ModelGraph& graph, const DimValues& dims) {
  check_names_exist(graph, dims);
  std::vector<std::optional<Shape>> shapes;
  std::set<std::string> open;
  for (const Declaration& input : graph.inputs) {
    std::optional<Shape>& shape = shapes.emplace_back();
    if (input.element == 0) continue;
    if (!input.dims) refuse("it does not declare the rank of its input \"{}\"", input.name);
    shape = Shape{input.element, {}};
    for (const DeclaredDim& dim : all_named(input)) {
      const std::optional<std::int64_t> extent = extent_under(dim, dims);
      if (!extent) add_open_names(dim.name, dims, open);
      shape->dims.push_back(extent.value_or(0));
    }
  }
  if (!open.empty())
    refuse("its inputs have dims without a value; add --dim {}=N", fmt::join(open, "=N --dim "));
  return shapes;
}

void bind_input(const Declaration& input, const TensorType& given, DimValues& dims) {
  const auto mismatch = [&](std::string_view what) {
    refuse("wrong {}: it holds {}, and the input \"{}\" needs {}", what, to_string(given), input.name,
           describe_declared(input));
  };
  if (given.dtype != tools::npy_dtype(dtype_of(input.element))) mismatch("dtype");
  if (!input.dims) return;
  if (input.dims->size() != given.dims.size()) mismatch("dims");
  for (std::size_t axis = 0; axis < given.dims.size(); ++axis) {
    const DeclaredDim& dim = (*input.dims)[axis];
    if (dim.extent && dim.extent != given.dims[axis]) mismatch("dims");
    if (dim.extent || dim.name.empty() || dim.name == "?") continue;
    const std::int64_t bound = dims.emplace(dim.name, given.dims[axis]).first->second;
    if (bound != given.dims[axis]) mismatch(fmt::format("dims, as {} is already {}", dim.name, bound));
  }
}

}  // namespace kiln::importer
