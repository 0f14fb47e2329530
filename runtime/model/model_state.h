// A loaded model. Its file becomes descriptors, whose inputs are the model's and then its weights:
// 1. onnx/file/ reads the protobuf from a mapped file, and leaves the tensors where they lie.
// 2. onnx/import.h translates each node into Kiln's ops, and onnx/to_graph.h makes a Graph of those.
// 3. rewrites/rewrites.h changes its weights and its types.
// 4. form.h cuts it into segments, where the host must read a size. Most models have one.
// 5. weight_store.h computes and uploads the weights, and loaded_segment.h holds the plans.
// form_maker.h repeats steps 2 to 4 until the form is right, and runs.h runs the result.
#pragma once

#include <atomic>

#include "runtime/model/buffer_pool.h"
#include "runtime/model/form_maker.h"
#include "runtime/model/host_copies.h"
#include "runtime/model/loaded_segment.h"
#include "runtime/process/fork_guard.h"

namespace kiln {

/// A model's forms. Thread-safe.
struct detail::ModelState {
  /// A form, and the plan of its first segment.
  struct Choice : model::LoadedSegment::Choice {
    std::shared_ptr<model::LoadedForm> loaded;
  };

  /// `title` starts its errors and warnings, unless it is empty. The graph's tensors may borrow what is gone
  /// when this returns.
  ModelState(const Runtime& device, importer::ModelGraph read, const ModelOptions& options,
             std::string title);

  /// Refuses a value that no form could take, by its position among `inputs`.
  void check_input(std::size_t position, const TensorType& given) const;
  /// For a model with random ops, the last input of its next run.
  Array next_seed();
  /// Makes a form for the inputs if none takes them. They must have passed check_input.
  Choice choose(std::vector<model::RunInput> given, model::DataSizes data_sizes = model::DataSizes::named);
  /// Null unless it keeps a state.
  const model::Form* stateful_form() const;

  const ForkGuard process;
  Runtime runtime;
  const importer::ModelGraph graph;
  const model::FormMaker maker;
  /// These three do not change after the constructor.
  std::vector<ModelTensor> inputs;
  std::vector<ModelTensor> outputs;
  std::vector<Descriptor> descriptors;
  model::BufferPool buffers;

 private:
  void leave_out_state(const model::Graph& stateful);
  void read_deciding_inputs(std::vector<model::RunInput>& given);
  std::optional<Choice> recall(const std::vector<model::RunInput>& given, model::DataSizes data_sizes);
  std::shared_ptr<model::LoadedForm> load(model::Form form);

  const std::string title_;
  /// Where each of `inputs` is among the model's own.
  std::vector<std::size_t> input_positions_;
  /// For the nodes that have a seed of their own, and for the others.
  std::array<std::uint64_t, 2> seeds_{};
  std::atomic<std::uint64_t> runs_ = 0;
  /// It stays for good.
  std::shared_ptr<model::LoadedForm> general_;

  /// One thread at a time makes a form, while the others go on running. It guards the next two.
  std::mutex making_;
  model::HostCopies copies_;
  model::WeightStore store_;

  std::mutex mutex_;
  /// The last used comes first.
  std::list<std::shared_ptr<model::LoadedForm>> forms_;
  /// The inputs whose elements some form is baked for.
  std::set<std::size_t> deciding_inputs_;
};

}  // namespace kiln
