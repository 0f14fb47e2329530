#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "generator/emit/kernel.h"
#include "generator/ir/family.h"
#include "generator/schedule/geometry.h"

namespace kiln::emit {

/// One digit of a mixed-radix number: a variable to declare, and the count of its values.
struct Digit {
  std::string name;
  std::string count;
};

/// A family's loops and addresses as code. Loop n's index is the variable `iN`.
class Nest {
 public:
  /// `prefix` keeps apart the constants of several nests in one kernel.
  Nest(Kernel& kernel, const ir::Family& family, std::string prefix = "");

  Kernel& kernel() const { return kernel_; }
  const ir::Family& family() const { return family_; }
  const ir::Region& region() const { return family_.pieces.front(); }
  const ir::Node& node(ir::NodeId id) const { return family_.body()[id]; }
  int loop_count() const;

  using PieceNumber = std::function<Extent(const ir::Region&)>;
  std::string by_piece(const std::string& name, const PieceNumber& number) const;

  static std::string index(int loop);
  /// The declaration of a variable of the index type.
  std::string declare(const std::string& name, const std::string& value) const;
  std::string extent(int loop) const;
  /// The indices of the loops in [first, end).
  std::vector<Digit> digits(int first, int end) const;
  /// Declares the digits of `number`, which are given outermost first.
  std::string split(const std::string& number, const std::vector<Digit>& digits) const;
  /// The steps of the loops in [first, end), where `loop`, if it is one of them, takes only `steps`.
  Extent trips_with(int first, int end, int loop, const Extent& steps) const;

  /// With the pieces' `width` columns laid end to end, declares the `piece` that `column` falls in,
  /// and its `place` there.
  std::string find_piece(const std::string& column, const PieceNumber& width) const;
  /// Declares the current piece's pointers, where pieces differ in their buffers.
  std::string select_pointers() const;
  /// Puts the pointers that `code` uses between `before` and it, unless `before` has them.
  std::string with_pointers(const std::string& before, const std::string& code) const;

  /// The variable that holds a node's value.
  std::string name(ir::NodeId id) const;
  std::string pointer(ir::NodeId id) const;
  /// A step along a line. The line's loops count as one, so the access must be linear along them.
  struct Step {
    Line line;
    std::string start;
    std::string lane = {};  ///< Further steps, which an unrolled loop may know.
  };
  /// The element that a load or a store reaches at the loop indices, or at a step of a line.
  std::string element(ir::NodeId id, const std::optional<Step>& step = {}) const;
  /// That element's distance from the pointer.
  std::string subscript(ir::NodeId id, const std::optional<Step>& step = {}) const;
  /// A sum of some of its terms, in the type that a subscript needs.
  std::string as_subscript(ir::NodeId id, const std::string& sum) const;
  /// The same in the index type, or the value of a position.
  std::string address(ir::NodeId id, const std::optional<Step>& step = {}) const;
  /// The place in all of memory, in elements, at which the access's current line starts. Only its low bits
  /// count.
  std::string line_start(ir::NodeId id, Line line) const;
  /// The part of an address that the loops before `end` give.
  std::string outer_address(ir::NodeId id, int end) const;

  /// From now on the buffer is reached through `NAME_tile`, which starts at `offset` in the row `first_row`.
  void stage(int buffer, int row_loop, std::int64_t offset) { staged_[buffer] = {row_loop, offset}; }
  /// From now on `element` is where the load is at the loop indices, or at the step `start` of a line.
  void redirect(ir::NodeId load, const std::string& element) { redirected_[load] = element; }
  bool is_staged(ir::NodeId id) const { return staged_.contains(node(id).access.buffer); }
  /// From now on the reducing loops, which the caller unrolls, are a subscript of their own under a guard
  /// too.
  void separate_taps() { separates_taps_ = true; }

 private:
  struct Staged {
    int row_loop;
    std::int64_t offset;
  };
  /// An address in two sums, of which the second holds what unrolled loops change.
  struct Terms {
    std::string base;
    std::string rest;
  };

  std::string select_pointer(ir::NodeId id) const;
  Terms terms(ir::NodeId id, const std::optional<Step>& step) const;
  std::string type_of_address(ir::NodeId id) const;
  /// Appends `factor` times a number of the node's access. An empty factor is 1.
  void add_term(std::string& sum, ir::NodeId id, const std::string& factor, const std::string& label,
                const std::function<Extent(const ir::Access&)>& number) const;
  void add_loop_term(std::string& sum, ir::NodeId id, const std::string& factor, int loop) const;

  Kernel& kernel_;
  const ir::Family& family_;
  std::string prefix_;
  std::map<int, Staged> staged_;
  bool separates_taps_ = false;
  std::map<ir::NodeId, std::string> redirected_;
};

}  // namespace kiln::emit
