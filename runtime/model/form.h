// A model as one descriptor. Most models have a single form, with all their dims named. One that needs
// numbers for some dims, or the elements of an input, has a form for each value of those.
#pragma once

#include <kiln/model.h>

#include "generator/descriptor/binder.h"
#include "runtime/model/graph.h"
#include "runtime/model/onnx/import.h"

namespace kiln::model {

/// One of the inputs of a run. Its elements are read only if they fix a shape, an attribute or a branch.
struct RunInput {
  TensorType type;
  Loader load;
};

struct Form {
  bool has_elements(const std::vector<RunInput>& inputs) const;
  /// The values of the descriptor's names. Nothing if it does not mean what the model does for these types.
  std::optional<SizeArray> sizes_for(const std::vector<RunInput>& inputs) const;

  /// It takes the model's inputs, and then the weights.
  Descriptor descriptor;
  Graph graph;
  Values weights;
  /// For each of the descriptor's nodes, the model's own.
  std::vector<std::vector<std::string>> origins;
  /// The elements of the inputs that it is baked for, by their positions.
  std::map<std::size_t, std::string> baked_inputs = {};
  /// Each must be 0 or more.
  Extents slacks = {};
  std::vector<std::string> warnings = {};
  /// The model's tensors that follow from none of its names.
  importer::Names constants = {};
};

class FormMaker {
 public:
  /// It borrows the graph. Refuses dims that the model lacks.
  FormMaker(const importer::ModelGraph& graph, const ModelOptions& options);

  /// With the dims that the options fix.
  std::vector<ModelTensor> inputs() const;
  /// As the model declares them.
  std::vector<ModelTensor> outputs() const;
  /// For each name in a general form, the model's own.
  const std::map<std::string, std::string>& own_names() const { return names_.names(); }
  /// Refuses an input that no form could take.
  void check_input(std::size_t position, const TensorType& given) const;

  /// The form for all inputs, or else why there is none. Refuses a model that is wrong, or has unsupported
  /// nodes.
  std::variant<Form, std::string> general_form() const;
  /// It folds no more than the `general` form did, if there is one, since the weights may be only on the
  /// device.
  Form form_for(const std::vector<RunInput>& inputs, const Form* general = nullptr) const;

 private:
  std::variant<Form, std::string> named_form(const std::vector<importer::Declaration>& inputs,
                                             const Sizes& baked) const;
  Form baked_as_needed(const std::vector<importer::Declaration>& declared, const Sizes& sizes,
                       const std::vector<RunInput>& inputs, const Form* general) const;
  Form lowered(importer::Network& network, const Form* general = nullptr) const;

  const importer::ModelGraph& graph_;
  Precision precision_;
  Sizes fixed_;
  importer::NamedDims names_;
};

/// A tidy graph's descriptor, with the constants that it reads folded into weights.
Form form_of(Graph graph);

}  // namespace kiln::model
