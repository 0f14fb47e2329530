#pragma once

#include <list>
#include <mutex>

#include "runtime/model/host_copies.h"
#include "runtime/model/loaded_form.h"
#include "runtime/model/weight_store.h"
#include "runtime/process/fork_guard.h"

namespace kiln {

/// A model's forms. Thread-safe.
struct detail::ModelState {
  struct Choice : model::LoadedForm::Choice {
    std::shared_ptr<const model::LoadedForm> loaded;
  };

  /// `title` starts its errors and warnings, unless it is empty. The graph's tensors may borrow what is gone
  /// when this returns.
  ModelState(const Runtime& device, importer::ModelGraph read, const ModelOptions& options,
             std::string title);

  /// Makes a form for the inputs if none takes them. They must have passed FormMaker::check_input.
  Choice choose(std::vector<model::RunInput> given);

  /// Device tensors for the inputs and then the outputs of a run on host arrays, since a driver is slow to
  /// allocate. The second keeps them for a later run.
  std::vector<Tensor> borrow_tensors(const Choice& choice);
  void return_tensors(const Choice& choice, std::vector<Tensor> tensors);

  const ForkGuard process;
  Runtime runtime;
  const importer::ModelGraph graph;
  const model::FormMaker maker;
  const std::vector<ModelTensor> inputs;
  /// These two do not change after the constructor.
  std::vector<ModelTensor> outputs;
  std::optional<Descriptor> descriptor;

 private:
  void read_deciding_inputs(std::vector<model::RunInput>& given);
  std::optional<Choice> recall(const std::vector<model::RunInput>& given);
  std::shared_ptr<model::LoadedForm> load(model::Form form);

  const std::string title_;
  /// One thread at a time makes a form, while the others go on running. It guards the next two.
  std::mutex making_;
  model::HostCopies copies_;
  model::WeightStore store_;

  std::mutex mutex_;
  /// The general form stays for good. Of the others, the last used comes first.
  std::shared_ptr<model::LoadedForm> general_;
  std::list<std::shared_ptr<model::LoadedForm>> forms_;
  /// The inputs whose elements some form is baked for.
  std::set<std::size_t> deciding_inputs_;
  std::list<std::pair<std::shared_ptr<const model::LoadedForm::Types>, std::vector<Tensor>>> idle_tensors_;
};

}  // namespace kiln
