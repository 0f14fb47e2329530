#include "runtime/model/form_maker.h"

#include <algorithm>
#include <set>

#include "generator/base/encoding.h"
#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "runtime/model/onnx/coverage.h"
#include "runtime/model/onnx/to_graph.h"
#include "runtime/model/rewrites/rewrites.h"

namespace kiln::model {
namespace {

using importer::all_named;
using importer::Declaration;
using importer::DeclaredDim;
using importer::NamedDims;
using importer::Network;
using importer::shapes_of;

/// An input past this is data, which hardly repeats.
constexpr std::size_t longest_shape_bytes = 256;

/// The inputs' dims with a name for each length that they have in one run.
struct Lengths {
  Lengths(std::vector<Declaration> inputs, const std::vector<RunInput>& given) : declared(std::move(inputs)) {
    std::map<std::pair<std::string, std::int64_t>, std::string> names;
    std::map<std::string, std::string_view> first_inputs;
    for (std::size_t i = 0; i < declared.size(); ++i) {
      Declaration& input = declared[i];
      const TensorType& type = given[i].type;
      const std::string wanted = describe_declared(input);
      if (!input.dims || input.dims->size() != type.dims.size()) input.dims.emplace(type.dims.size());
      for (std::size_t axis = 0; axis < type.dims.size(); ++axis) {
        // Only a hint can be another number.
        if ((*input.dims)[axis].extent != type.dims[axis]) (*input.dims)[axis].extent.reset();
      }
      input.dims = all_named(input);
      for (std::size_t axis = 0; axis < type.dims.size(); ++axis) {
        std::string& name = (*input.dims)[axis].name;
        if ((*input.dims)[axis].extent) continue;
        const std::int64_t first = sizes.emplace(name, type.dims[axis]).first->second;
        first_inputs.emplace(name, input.name);
        if (first == type.dims[axis]) continue;
        if (conflict.empty()) {
          conflict = fmt::format(R"(the input "{}" is {}, and must be {}, where "{}" gives {} = {})",
                                 input.name, to_string(type), wanted, first_inputs[name], name, first);
        }
        name =
            names.try_emplace({name, type.dims[axis]}, fmt::format("{}:{}", input.name, axis)).first->second;
        sizes[name] = type.dims[axis];
      }
    }
  }

  std::vector<Declaration> declared;
  Sizes sizes;
  /// Set if the model has one name for two of these lengths, which exporters do and runtimes allow.
  std::string conflict;
};

/// With a name of its own for each axis that is not fixed.
std::vector<Declaration> without_shared_names(std::vector<Declaration> inputs, const Sizes& fixed) {
  for (Declaration& input : inputs) {
    for (DeclaredDim& dim : *input.dims) {
      if (!fixed.contains(dim.name)) dim.name.clear();
    }
  }
  return inputs;
}

ModelTensor declared_tensor(const Declaration& tensor, const NamedDims& names) {
  ModelTensor result{
      tensor.name, {importer::find_dtype(tensor.element).value_or(DType::f32)}, tensor.dims.has_value()};
  DimList dims;
  for (const DeclaredDim& dim : all_named(tensor)) {
    const std::optional<Extent> extent = names.meaning_of(dim);
    dims.push_back(!extent              ? Dim(is_utf8(dim.name) ? dim.name : excerpt(dim.name))
                   : extent->is_fixed() ? Dim(extent->number())
                                        : Dim(to_string(*extent)));
  }
  result.type = TensorType::named(result.type.dtype, dims);
  return result;
}

/// Each of the two knows of constants that the other does not fold.
importer::Names constant_names(const Network& network, const Graph& graph) {
  importer::Names names;
  for (const importer::Value& value : network.values) {
    if (value.is_constant() || value.is_knowable) names.insert(value.name);
  }
  for (const Value& value : graph.values) {
    if (value.is_constant) names.insert(value.name);
  }
  return names;
}

/// The names that the model's conditions leave only one value, such as the size of a past's heads.
Sizes settled_names(const Network& network, const NamedDims& dims) {
  std::set<Extent, ExtentOrder> slacks;
  for (const importer::Assumption& assumption : network.assumptions) slacks.insert(assumption.slack);
  Sizes settled;
  for (const auto& [name, own] : dims.names()) {
    for (const Extent& slack : slacks) {
      const Extent value = slack + Extent::named(name);
      if (value.is_fixed() && slacks.contains(-slack)) settled[own] = value.number();
    }
  }
  return settled;
}

}  // namespace

FormMaker::FormMaker(const importer::ModelGraph& graph, const ModelOptions& options)
    : graph_(graph),
      precision_(options.precision),
      is_stateful_(options.stateful),
      fixed_(NamedDims::fixed_by(graph, options.dims)),
      names_(graph.inputs, fixed_) {
  if (precision_ != Precision::f32 && precision_ != Precision::f16)
    refuse("the precision must be f32 or f16");
  for (const Declaration& input : graph.inputs) {
    with_context(fmt::format("the input \"{}\"", input.name), [&] {
      if (input.element == 0) fail(ErrorCode::unsupported, "it is not a tensor");
      importer::dtype_of(input.element);
      importer::check_rank(input.dims ? input.dims->size() : 0);
    });
  }
}

std::vector<ModelTensor> FormMaker::inputs() const {
  std::vector<ModelTensor> tensors;
  tensors.reserve(graph_.inputs.size());
  for (const Declaration& input : graph_.inputs) tensors.push_back(declared_tensor(input, names_));
  if (graph_.takes_seed) tensors.pop_back();
  return tensors;
}

std::vector<ModelTensor> FormMaker::outputs() const {
  std::vector<ModelTensor> tensors;
  tensors.reserve(graph_.outputs.size());
  for (const Declaration& output : graph_.outputs) tensors.push_back(declared_tensor(output, names_));
  return tensors;
}

void FormMaker::check_input(std::size_t position, const TensorType& given) const {
  const Declaration& input = graph_.inputs[position];
  const auto suits = [](const Extent& wanted, std::int64_t extent) {
    return !wanted.is_fixed() || wanted == extent;
  };
  const bool has_dtype = importer::element_of(given.dtype) == input.element;
  if (has_dtype && (!input.dims || graph_.dims_are_hints ||
                    std::ranges::equal(names_.shape_of(input)->dims, given.dims, suits)))
    return;
  const ModelTensor wanted = declared_tensor(input, names_);
  refuse("the input \"{}\" has the wrong {}: it is {}, and must be {}", input.name,
         has_dtype ? "dims" : "dtype", to_string(given),
         input.dims ? to_string(wanted.type) : name_of(wanted.type.dtype));
}

Form FormMaker::lowered(Network& network, const Form* general) const {
  Graph graph = to_graph(network, general != nullptr ? &general->constants : nullptr);
  multiply_in_integers(graph);
  fold_channel_steps(graph, precision_);
  fuse_attention(graph);
  join_sibling_products(graph);
  share_equal_nodes(graph);
  if (is_stateful_ && !graph.data_sizes.empty())
    fail(ErrorCode::unsupported, "it has shapes that depend on data, so it cannot keep a state");
  if (is_stateful_) keep_state(graph);
  if (precision_ == Precision::f16) narrow_to_f16(graph);
  split_large_weights(graph);
  pack_matrices(graph);
  Form form = form_of(std::move(graph));
  form.warnings = network.warnings;
  if (general == nullptr) form.constants = constant_names(network, form.graph);
  return form;
}

/// Whether it has sizes that depend on data, and all that comes before those is sound.
bool FormMaker::awaits_inputs() const {
  try {
    const Network network =
        import_graph(graph_, shapes_of(graph_.inputs, names_), names_, {.narrows_f64 = true});
    const importer::NetworkNode* node = importer::awaited_node(network);
    if (node != nullptr) importer::check_ops_are_known(graph_);
    return node != nullptr;
  } catch (const Error&) {
    return false;
  }
}

std::variant<Form, std::string> FormMaker::named_form(const std::vector<Declaration>& inputs,
                                                      const Sizes& baked) const {
  const NamedDims dims(inputs, baked);
  Network network =
      import_graph(graph_, shapes_of(inputs, dims), dims,
                   {.narrows_f64 = true, .names_data_sizes = true, .keeps_state = is_stateful_});
  if (const importer::NetworkNode* node = importer::awaited_node(network)) {
    importer::check_ops_are_known(graph_);
    return fmt::format("{}: {}", node->label, node->reason);
  }
  importer::check_all_supported(network);
  if (Sizes settled = is_stateful_ ? settled_names(network, dims) : Sizes(); !settled.empty()) {
    settled.insert(baked.begin(), baked.end());
    return named_form(inputs, settled);
  }
  return lowered(network);
}

std::variant<Form, std::string> FormMaker::general_form() const {
  std::variant<Form, std::string> form = form_of_all_sizes();
  if (const auto* reason = std::get_if<std::string>(&form); reason != nullptr && is_stateful_)
    fail(ErrorCode::unsupported, "it cannot keep a state, since its kernels depend on its inputs: {}",
         *reason);
  return form;
}

std::variant<Form, std::string> FormMaker::form_of_all_sizes() const {
  for (const Declaration& input : graph_.inputs) {
    if (input.dims) continue;
    importer::check_ops_are_known(graph_);
    return fmt::format("it does not declare the rank of \"{}\"", input.name);
  }
  try {
    return named_form(graph_.inputs, fixed_);
  } catch (const Error& error) {
    if (is_stateful_) throw;
    if (awaits_inputs()) return error.what();
    if (names_.names().empty()) throw;
    if (is_at_limit(error)) {
      importer::check_ops_are_known(graph_);
      return error.what();
    }
    // The names may be at fault, and not the model: one of them may stand for two lengths, or broadcast as
    // a 1.
    Sizes ones = fixed_;
    for (const auto& [name, own] : names_.names()) ones[own] = 1;
    for (const bool has_numbers : {false, true}) {
      try {
        named_form(has_numbers ? graph_.inputs : without_shared_names(graph_.inputs, fixed_),
                   has_numbers ? ones : fixed_);
        return error.what();
      } catch (const Error&) {
        // The first error is the one in the model's own terms.
      }
    }
    throw;
  }
}

Form FormMaker::form_for(const std::vector<RunInput>& inputs, const Form* general,
                         DataSizes data_sizes) const {
  const Lengths lengths(graph_.inputs, inputs);
  const auto make = [&] {
    return baked_as_needed(lengths.declared, lengths.sizes, inputs, general, data_sizes);
  };
  return lengths.conflict.empty() ? make() : with_context(lengths.conflict, make);
}

Form FormMaker::baked_as_needed(const std::vector<Declaration>& declared, const Sizes& sizes,
                                const std::vector<RunInput>& inputs, const Form* general,
                                DataSizes data_sizes) const {
  Sizes baked = fixed_;
  std::vector<std::string> warnings;
  while (true) {
    const NamedDims dims(declared, baked);
    const auto bake = [&](const importer::Names& names, std::string_view reason) {
      std::vector<std::string> settings;
      for (const std::string& name : names) {
        const std::string& own = dims.names().at(name);
        settings.push_back(fmt::format("{}={}", name, baked[own] = sizes.at(own)));
      }
      warnings.push_back(fmt::format("baked {}: {}", fmt::join(settings, ", "), reason));
    };
    std::vector<std::string> names;
    std::vector<std::int64_t> values;
    for (const auto& [name, own] : dims.names()) {
      names.push_back(name);
      values.push_back(sizes.at(own));
    }
    bool has_data_sizes = data_sizes == DataSizes::named;
    try {
      std::map<std::size_t, std::string> read;
      std::vector<importer::GivenInput> given;
      given.reserve(inputs.size());
      for (std::size_t i = 0; i < inputs.size(); ++i)
        given.push_back(
            {dims.shape_of(declared[i]), [&, i] { return Bytes{read[i] = inputs[i].load().view}; }});
      Network network = import_graph(
          graph_, given, dims, {.narrows_f64 = true, .names_data_sizes = data_sizes == DataSizes::named});
      has_data_sizes = !network.data_sizes.empty();
      if (const importer::NetworkNode* node = importer::awaited_node(network);
          node != nullptr && !node->awaits.empty()) {
        if (!std::ranges::all_of(node->awaits,
                                 [&](const std::string& name) { return dims.names().contains(name); }))
          refuse("{}: {}", node->label, node->reason);
        bake(node->awaits, fmt::format("{} needs numbers", node->label));
        continue;
      }
      importer::check_all_supported(network);
      if (const auto unmet = network.conditions(Bindings{names, values}); !unmet.empty())
        refuse("with names, {} needs {}", unmet[0].node, unmet[0].text);
      Form form = lowered(network, general);
      if (!names.empty() && !form.takes(inputs)) refuse("its graph does not take these sizes");
      for (const auto& [position, elements] : read) {
        if (elements.size() > longest_shape_bytes) {
          warnings.push_back(
              fmt::format("the elements of \"{}\" decide a shape or a branch, so each new value "
                          "of it is worked through on the host and compiled for",
                          declared[position].name));
        }
      }
      form.baked_inputs = std::move(read);
      form.warnings.insert(form.warnings.begin(), warnings.begin(), warnings.end());
      return form;
    } catch (const Error& error) {
      // Only the form that has no names can tell that a model is at fault. Most often, a 1 or a 0 is.
      if (names.empty() && !has_data_sizes) throw;
      if (names.empty()) return baked_as_needed(declared, sizes, inputs, general, DataSizes::baked);
      importer::Names small;
      for (std::size_t i = 0; i < names.size(); ++i) {
        if (values[i] <= 1) small.insert(names[i]);
      }
      bake(small.empty() ? importer::Names(names.begin(), names.end()) : small, error.what());
    }
  }
}

}  // namespace kiln::model
