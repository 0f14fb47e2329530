// A region's body as calls to microkernels, before their results have places.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "generator/base/dtype.h"
#include "runtime/cpu/compute/tiling.h"

namespace kiln::cpu {

/// An earlier instruction's result, and how to read it.
struct Use {
  int source = -1;
  DType type = DType::f32;
};

/// An instruction's operands. They need no allocation, which keeps planning cheap.
class Uses {
 public:
  Uses() = default;
  Uses(std::initializer_list<Use> uses) : count_(count_of(uses)) { std::ranges::copy(uses, items_.begin()); }

  void push_back(Use use) { items_[count_++] = use; }
  int size() const { return count_; }
  Use& operator[](int k) { return items_[k]; }
  const Use& operator[](int k) const { return items_[k]; }
  Use* begin() { return items_.data(); }
  Use* end() { return items_.data() + count_; }
  const Use* begin() const { return items_.data(); }
  const Use* end() const { return items_.data() + count_; }

 private:
  std::array<Use, most_operands> items_;
  int count_ = 0;
};

struct Instruction {
  enum class Kind {
    view,    ///< Does nothing: its result is a node's access.
    map,     ///< Elementwise with vectors. Its signature says what it does.
    scalar,  ///< Elementwise with a plain loop.
    move,
    copy,  ///< A move that only stores a value, which could as well be computed there.
    reduction,
    report,
  };

  Kind kind = Kind::scalar;
  /// Null where the signature names it.
  Microkernel kernel = nullptr;
  Signature signature = {};
  Uses uses = {};
  /// How the result is stored.
  DType type = DType::f32;
  std::int64_t number = 0;
  std::shared_ptr<const Requantizer> requantizer = nullptr;
  /// The node whose access the result lies at, or -1 for a temporary.
  ir::NodeId node = -1;
  /// The loops that the result changes with.
  LoopSet loops = 0;
  /// The result's shape, and the one that the microkernel runs over. They differ only for a reduction.
  Shape shape = point;
  Shape domain = point;
  /// Whether the rows of the result have no padding.
  bool is_packed = false;
  bool streams = false;
  bool reverses = false;

  bool has_effect() const { return kind == Kind::report || (node >= 0 && kind != Kind::view); }
};

using Instructions = std::vector<Instruction>;

/// What a region is compiled for.
struct Setting {
  const ir::Region& region;
  const Tiling& tiling;
  const Kernels& kernels;
  bool streams;
  /// Whether every load must be over before any store begins.
  bool loads_first;
};

/// What one step of an access's address counts. A position has no buffer, and counts in ones.
inline int address_unit(const ir::Node& node) {
  return node.op == ir::Op::position ? 1 : bytes_of(node.type);
}

/// The axis that a microkernel's rows run along, when it runs over this shape.
inline Shape direction_of(Shape domain) {
  return domain == block ? row : domain;
}

/// Whether a value is the same all along each row of the domain.
inline bool is_scalar_in(Shape domain, Shape value) {
  return domain != point && (value & direction_of(domain)) == 0;
}

/// Null if none is offered.
Microkernel find_microkernel(std::span<const Offer> offers, const Signature& signature,
                             bool down_columns = false);

/// One instruction or a few for each node.
Instructions select_instructions(const Setting& setting);

/// Folds neighbours into single microkernels, and computes values where they are stored. It may leave
/// instructions that nothing uses.
void combine_instructions(const Setting& setting, Instructions& list);

}  // namespace kiln::cpu
