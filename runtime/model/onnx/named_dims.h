// The extents that a model leaves open.
#pragma once

#include "runtime/model/onnx/model_graph.h"

namespace kiln::importer {

/// What each open extent of a model's inputs stands for: a number that was given, or else a name.
/// One with no name of its own goes by its tensor and axis: `pixels:0`.
class NamedDims {
 public:
  /// `fixed` goes by the model's names, and each number fixes only its own dim.
  NamedDims(const std::vector<Declaration>& inputs, const Sizes& fixed);
  /// What the user's `dims` fix. It also takes the names that Kiln made, and fixes `past + 1` along with
  /// `past`. Refuses a name that the model lacks.
  static Sizes fixed_by(const ModelGraph& graph, const Sizes& flags);

  /// Nothing for an input that is not a tensor.
  std::optional<Shape> shape_of(const Declaration& input) const;
  /// For a dim of `value_info`, which may be a formula of the inputs' names.
  std::optional<Extent> meaning_of(const DeclaredDim& dim) const;
  /// For each name that stays, the model's own. They differ where a formula could not hold that.
  const std::map<std::string, std::string>& names() const { return names_; }

 private:
  std::map<std::string, Extent> meanings_;
  std::map<std::string, std::string> names_;
};

/// For example `f32[batch, 3]`.
std::string describe_declared(const Declaration& tensor);

/// The dims as declared, with a name for each open one that has none.
std::vector<DeclaredDim> all_named(const Declaration& tensor);

}  // namespace kiln::importer
