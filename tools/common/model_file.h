#pragma once

#include "runtime/model/form_maker.h"

namespace kiln::tools {

/// A model as the programs that open no device see it. Its weights stay in the file until they are read.
class ModelFile {
 public:
  /// Errors start with the path.
  ModelFile(std::string path, const ModelOptions& options);
  ModelFile(const ModelFile&) = delete;
  ModelFile& operator=(const ModelFile&) = delete;

  /// What a Model runs. Refuses a model whose form depends on its inputs.
  model::Form form() const;
  /// Nothing for such a model.
  std::optional<model::Form> general_form() const;
  model::Form form_for(const std::map<std::string, Array>& inputs) const;
  /// From a .npy file for each input, in order.
  std::map<std::string, Array> read_inputs(const std::vector<std::string>& files) const;
  const model::FormMaker& maker() const { return maker_; }

 private:
  std::string path_;
  importer::ModelGraph graph_;
  model::FormMaker maker_;
};

}  // namespace kiln::tools
