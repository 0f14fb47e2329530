#pragma once

#include <string>
#include <vector>

#include "generator/emit/block.h"
#include "generator/emit/running.h"
#include "generator/ir/sweeps.h"

namespace kiln::emit {

/// The body of a region with reductions, for one output or one vector of outputs: a sweep over the reducing
/// loops for each level of reductions, and between them the work that is done once.
class Sweeps {
 public:
  struct Plan {
    int loop;  ///< The loop that vectors run along.
    std::int64_t vector;
    /// The work-items that take turns in a sweep, at the most. With more than one, the caller declares
    /// `lane`, LANES, and SPACING, which is how far apart they are.
    std::int64_t lanes;
    bool holds;           ///< Whether values stay in registers from one sweep to the next.
    std::int64_t unroll;  ///< The turns that are written out together. Held rows with names have no more.
    /// What must hold for the output to be stored, and the first lane of a vector of outputs that is.
    std::string is_own = {};
    std::string from = "0";
  };

  Sweeps(const Scalars& scalars, Plan plan);

  /// The steps of a sweep, with the vectors' loop counted in vectors.
  const Extent& steps() const { return steps_; }
  std::string code();

 private:
  /// The code before and after each block of turns. Empty if the sweep has no long float sum.
  struct Blocks {
    std::string put_aside;
    std::string take_back;
  };

  /// Offsets arrive at launch, so one binary holds both ways.
  template <typename Wrap>
  std::string for_any_alignment(const Block::Work& work, Wrap wrap) const;
  /// Adds the values from outside the sweeps that the work needs and that live in arrays.
  void restore_arrays(Block::Work& work, const std::vector<ir::NodeId>& also) const;
  std::string each_output(const std::string& code) const;
  std::string before(const ir::Sweep& sweep);
  Blocks in_blocks(const std::vector<Running>& runnings) const;
  std::string locate_step() const;
  /// The same work with a loop over `rows_together_` steps inside the one over outputs.
  Block::Work over_several_rows(Block::Work work) const;
  std::string run(const ir::Sweep& sweep, bool is_needed_by_all) const;
  /// The elements of peeled rows that lie around their aligned vectors.
  std::string run_edges(const ir::Sweep& sweep, const std::vector<Running>& runnings) const;

  const Scalars& scalars_;
  const Nest& nest_;
  Kernel& kernel_;
  Plan plan_;
  int parallel_;
  bool along_rows_;
  /// Whether a work-item has several outputs at once, so that their values are arrays.
  bool has_arrays_;
  /// The load to whose address a row's vectors are aligned, if rows may start or end inside a vector.
  std::optional<ir::NodeId> peeled_;
  Extent vectors_;
  Extent steps_;
  Extent turns_;
  std::int64_t rows_together_ = 1;  ///< The steps of a turn.
  Block block_;
  Block::Places arrays_;
};

}  // namespace kiln::emit
