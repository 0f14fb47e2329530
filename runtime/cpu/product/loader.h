#pragma once

#include "runtime/cpu/product/piece_packer.h"

namespace kiln::cpu::product {

/// A box of a factor, as the microkernels read it.
struct Loaded {
  Matrix matrix;
  const std::int64_t* offsets;
  Stored stored;
  LevelBlocks blocks = {};
};

class LevelLoader;

/// Which factors may be read where they lie, if their strides suit.
enum class InPlace : std::uint8_t { none, words, any };

/// Brings the boxes of one factor to the microkernels. It reads them where they lie, or packs a panel: from
/// pieces, or for any other prologue by running that.
class Loader {
 public:
  Loader(const Operand& operand, const Blocking& blocking, PanelLayout layout, InPlace in_place,
         const Machine& machine);

  /// The room that `load` needs.
  std::int64_t bytes() const { return bytes_; }
  Loaded load(const Numbers& corner, Byte* room, const Call& call) const;
  /// The memory that a box reads, without its pace. It has no runs if most of their bytes would be wasted.
  Lookahead lookahead(const Numbers& corner, const Call& call) const;

 private:
  /// Whether whole vectors of the box's columns stay within the tensor.
  bool has_room_for_vectors(const Numbers& corner, std::int64_t start) const;
  void plan_packing(const Operand& operand, const Blocking& blocking, PanelLayout layout,
                    const Machine& machine);
  void plan_lookahead(LoopList loops);

  Boxes boxes_;
  LoopList own_;
  LoopList depth_;
  std::int64_t lanes_;
  Stored word_;

  /// The main load, in elements.
  int buffer_;
  std::int64_t size_;
  std::int64_t offset_;
  Numbers strides_;
  std::int64_t highest_ = 0;
  /// Without its start and its offsets.
  std::optional<Loaded> in_place_;
  std::vector<std::int64_t> offsets_in_place_;

  std::optional<Panel> panel_;
  std::optional<PiecePacker> pieces_;
  std::optional<BoxRoutine> routine_;
  std::shared_ptr<const LevelLoader> levels_;
  std::int64_t bytes_ = 0;
  Lookahead lookahead_;
};

}  // namespace kiln::cpu::product
