// Finds the form with the most names that means what the model does.
#pragma once

#include "runtime/model/form.h"
#include "runtime/model/onnx/import.h"

namespace kiln::model {

/// A size that depends on data gets a name, or else is worked out on the host and baked in.
enum class DataSizes { named, baked };

class FormMaker {
 public:
  /// It borrows the graph. Refuses dims that the model lacks.
  FormMaker(const importer::ModelGraph& graph, const ModelOptions& options);

  /// With the dims that the options fix, and without the seed.
  std::vector<ModelTensor> inputs() const;
  /// As the model declares them.
  std::vector<ModelTensor> outputs() const;
  /// For each name in a general form, the model's own.
  const std::map<std::string, std::string>& own_names() const { return names_.names(); }
  /// Refuses an input that no form could take.
  void check_input(std::size_t position, const TensorType& given) const;

  /// The form for all inputs, or else why there is none. Refuses a model that is wrong, or has unsupported
  /// nodes, or cannot keep the state that it is asked to.
  std::variant<Form, std::string> general_form() const;
  /// It folds no more than the `general` form did, if there is one, since the weights may be only on the
  /// device.
  Form form_for(const std::vector<RunInput>& inputs, const Form* general = nullptr,
                DataSizes data_sizes = DataSizes::named) const;

 private:
  std::variant<Form, std::string> form_of_all_sizes() const;
  bool awaits_inputs() const;
  std::variant<Form, std::string> named_form(const std::vector<importer::Declaration>& inputs,
                                             const Sizes& baked) const;
  Form baked_as_needed(const std::vector<importer::Declaration>& declared, const Sizes& sizes,
                       const std::vector<RunInput>& inputs, const Form* general, DataSizes data_sizes) const;
  Form lowered(importer::Network& network, const Form* general = nullptr) const;

  const importer::ModelGraph& graph_;
  Precision precision_;
  bool is_stateful_;
  Sizes fixed_;
  importer::NamedDims names_;
};

}  // namespace kiln::model
