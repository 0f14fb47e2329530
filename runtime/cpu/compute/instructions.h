// A region's body as calls to microkernels, before their results have places.
#pragma once

#include <memory>
#include <vector>

#include "runtime/cpu/compute/tiling.h"

namespace kiln::cpu {

/// An earlier instruction's result, and how to read it.
struct Use {
  int source = -1;
  Form form = Form::word;
};

struct Instruction {
  enum class Kind {
    view,   ///< Does nothing: its result is a node's access.
    map,    ///< Elementwise with vectors. Its signature says what it does.
    plain,  ///< Elementwise with a plain loop.
    move,
    copy,    ///< A move that only stores a value, which could as well be computed there.
    stream,  ///< The same, around the cache.
    reduction,
    report,
  };

  Kind kind = Kind::plain;
  /// Null where the signature names it.
  Microkernel kernel = nullptr;
  /// Its operands' forms follow from `uses`.
  Signature signature = {};
  std::vector<Use> uses = {};
  /// The bytes of one element of the result.
  int size = 4;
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

  bool has_effect() const { return kind == Kind::report || (node >= 0 && kind != Kind::view); }
};

using Instructions = std::vector<Instruction>;

/// What a region is compiled for.
struct Setting {
  const ir::Region& region;
  const Tiling& tiling;
  const Microkernels& microkernels;
  bool streams;
  /// Whether every load must be over before any store begins.
  bool loads_first;
};

/// The axis that a microkernel's rows run along, when it runs over this shape.
inline Shape direction_of(Shape domain) {
  return domain == block ? row : domain;
}

/// Whether a value is the same all along each row of the domain.
inline bool is_scalar_in(Shape domain, Shape value) {
  return domain != point && (value & direction_of(domain)) == 0;
}

/// The vector microkernel for an instruction whose operands are in `list`; null if there is none.
Microkernel find_microkernel(const Microkernels& microkernels, const Instructions& list,
                             const Instruction& instruction);

/// One instruction or a few for each node.
Instructions select_instructions(const Setting& setting);

/// Folds neighbours into single microkernels, and computes values where they are stored. It may leave
/// instructions that nothing uses.
void combine_instructions(const Setting& setting, Instructions& list);

}  // namespace kiln::cpu
