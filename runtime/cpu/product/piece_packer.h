#pragma once

#include <map>

#include "runtime/cpu/product/panel.h"

namespace kiln::cpu::product {

/// Packs a panel from a list of pieces, in which windows and padding are worked out in advance. One list
/// serves all channels, and all boxes that meet the bounds alike. A prologue runs first, once for each
/// element.
class PiecePacker {
 public:
  /// Nothing if the factor's accesses do not move together, or the lists would be too long.
  static std::optional<PiecePacker> plan(const Operand& operand, const Blocking& blocking, const Panel& panel,
                                         const Machine& machine);

  /// What a prologue needs, apart from the panel.
  std::int64_t spare_bytes() const { return spare_bytes_; }
  void pack(const Numbers& corner, Byte* panel, Byte* spare, const Call& call) const;

 private:
  /// Which loops are at a smaller last box, and then how the box meets each bound.
  using Key = std::array<std::int64_t, 1 + Padded::most_bounds>;

  struct Pattern {
    std::vector<Piece> pieces;
    /// It computes the span that the pieces read, at each step of the repeating loops.
    std::optional<BoxRoutine> prologue = {};
    std::int64_t span_bytes = 0;
  };

  PiecePacker(const Operand& operand, const Blocking& blocking, const Panel& panel, const Machine& machine);

  Key key_at(const Numbers& corner) const;
  bool add_pattern(const Numbers& corner, const Operand& operand, const Panel& panel, const Machine& machine);
  BoxRoutine prologue_for(const Operand& operand, std::int64_t first, std::int64_t span,
                          const Machine& machine) const;

  Boxes boxes_;
  const ProductKernels* kernels_;
  std::vector<Bound> bounds_;
  int buffer_;
  std::int64_t offset_;
  Numbers strides_;
  /// The loops that a list of pieces covers, and the two outer ones along which it repeats, or `most_loops -
  /// 1` for none.
  LoopList plane_;
  int batch_ = most_loops - 1;
  int rows_ = most_loops - 1;
  /// The elements of the source between neighbours in a prologue's span; 0 without a prologue.
  std::int64_t spacing_ = 0;
  PieceCopy copy_ = {};
  std::map<Key, Pattern> patterns_;
  std::int64_t piece_count_ = 0;
  std::int64_t spare_bytes_ = 0;
};

}  // namespace kiln::cpu::product
