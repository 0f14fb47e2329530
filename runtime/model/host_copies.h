#pragma once

#include <set>

#include "runtime/model/onnx/model_graph.h"

namespace kiln::model {

/// What a loaded model keeps of its file, in case it needs another form. That is its graph, and those of its
/// tensors that are small or not on the device. A model that is compiled at its runs, or has sizes that
/// depend on data, keeps them all.
class HostCopies {
 public:
  explicit HostCopies(const importer::ModelGraph& graph);

  /// Call it before weights are uploaded. What has been read so far decided a form, and would be read again.
  void spare_what_was_read();
  /// Forgets the large tensors that have been read since then.
  void drop_uploaded();
  /// Copies the rest, so that the file may change and a caller's bytes may go.
  void detach_from_file();

 private:
  void add_tensors(const importer::ModelGraph& graph, bool is_outermost);

  std::set<TensorData*> in_file_;
  /// Large, and of no use to a branch that another form may take.
  std::set<TensorData*> droppable_;
};

}  // namespace kiln::model
