// The microkernels of contractions and pools. As with kernels.h, each instruction set has its own translation
// unit with internal linkage. Distances are in bytes, and a word has 32 bits.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/cpu/kernels.h"

namespace kiln::cpu::product {

inline constexpr std::int64_t word_bytes = 4;

/// How the column factor's elements are stored. The row factor's are f32 for the first three, and else i32.
enum class Stored : std::uint8_t { f32, f16, bf16, i32, u8, i8 };
inline constexpr int stored_types = 6;

/// What a step of the depth does to a sum.
enum class Term : std::uint8_t { product, sum, maximum, packed_product };

/// A matrix for each step of a batch.
struct Matrix {
  /// Not for the instruction sets' own translation units.
  Matrix at(std::int64_t step) const { return {start + step * batch_stride, batch_stride, stride}; }

  Byte* start = nullptr;
  std::ptrdiff_t batch_stride = 0;
  std::ptrdiff_t stride = 0;
};

enum class Level : std::uint8_t { u4, u8, i8 };

/// How the depth of a factor of levels is cut into blocks. Each has an f32 scale and an i32 zero point.
struct LevelBlocks {
  Level level = Level::u4;
  std::int64_t count = 0;
  /// Of one block.
  std::int64_t bytes = 0;
  /// These have a line for each column in dot products, and for each block in an Unpacking.
  Matrix scales = {};
  Matrix zero_points = {};
  bool has_one_zero_point = false;
};

/// Turns lines of words, with one for each column, into a line of f32 for each level in them. It reads and
/// writes whole vectors.
struct Unpacking {
  LevelBlocks blocks;
  std::int64_t columns;
  Matrix words;
  Matrix target;
};

/// Arithmetic on the sums while they are in registers.
struct TileStep {
  enum class Kind : std::uint8_t {
    add_matrix,  ///< The only one for integers.
    // These take one number for each row.
    add,
    scale,     ///< A product is multiplied by it, and a pool divided.
    at_least,  ///< The bound is neither NaN nor -0, here and in `at_most`.
    at_most,
  };

  Kind kind = Kind::add_matrix;
  Matrix operand = {};
};

/// Runs of bytes that will be needed next. They are fetched bit by bit while a block is multiplied.
struct Lookahead {
  std::uintptr_t start = 0;
  std::ptrdiff_t stride = 0;
  std::int64_t runs = 0;
  std::int64_t run_bytes = 0;
  /// How far into the first run it has come.
  std::int64_t done = 0;
  /// The cache lines to fetch at each turn. A tile takes a turn for every `steps_a_turn` steps of the depth.
  std::int64_t pace = 0;

  static constexpr std::int64_t steps_a_turn = 16;
};

/// target[row][column] = the sum over the depth of left[row][step] * right[step][column], and then the steps.
struct BlockProduct {
  static constexpr int most_steps = 6;

  std::int64_t batch = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t depth = 1;
  /// Its rows are dense.
  Matrix left = {};
  /// For outer products, a step's columns are dense, start `offsets[step]` further on, and are read up to a
  /// whole vector. For dot products, a column's steps are dense, and fill at least one vector.
  Matrix right = {};
  const std::int64_t* offsets = nullptr;
  /// For 8-bit columns, an i32 to subtract from each.
  Matrix zero_points = {};
  /// Integer outer products write whole vectors. Nothing else goes past the last column.
  Matrix target = {};
  int step_count = 0;
  TileStep steps[most_steps] = {};
  Lookahead* lookahead = nullptr;
  /// Unless this is 0, outer products stream the right factor from memory, and its next box of the depth lies
  /// so much further on.
  std::ptrdiff_t next_box = 0;
  /// For dot products with levels, whose blocks are whole vectors of bytes. With 4 bits, the left factor has
  /// each block's even steps and then its odd ones.
  LevelBlocks blocks = {};
};

using Multiply = void (*)(const BlockProduct& block);

/// Windows that slide over planes of f32, by the same step of 1 or 2 along both axes.
struct Slide {
  /// A tile has at least this many rows, and so must the block.
  static constexpr std::int64_t least_rows = 4;
  static constexpr std::int64_t tile_rows = 7;
  /// The rows that a tile's windows may span.
  static constexpr std::int64_t most_spanned = 64;

  struct Axis {
    std::int64_t taps;
    std::int64_t dilation;
    /// The elements in [first, end) are read, and the fill stands for all others.
    std::int64_t first;
    std::int64_t end;
  };

  /// Its rows and columns are those of the windows. `left` has one row of weights, and `right` is the plane
  /// from the first window's start on.
  BlockProduct block;
  std::int64_t step;
  Axis down;
  Axis across;
  std::uint32_t fill;
};

/// One vector of a panel. Lane i is the word `source + i * step` if bit i of `mask` is set, and else the
/// fill. For a step of two words, the mask has a bit for each word, also between those that are taken.
struct Piece {
  std::int64_t source;
  std::uint32_t target;
  std::uint32_t mask;
};

/// Writes the same pieces, in their order, at each step of two loops.
struct PieceCopy {
  Matrix target;
  Matrix source;
  std::int64_t batch;
  std::int64_t rows;
  const Piece* pieces;
  std::size_t count;
  std::ptrdiff_t step;
  std::uint32_t fill;
};

/// Packs lines of i32, each plus its `shifts` entry, so that a word holds several steps of the depth.
struct Narrowing {
  std::int64_t lines;
  std::int64_t depth;
  /// Rows lie as in `BlockProduct::left`, and columns as in `right`.
  Matrix source;
  const std::int64_t* offsets;
  const std::uint32_t* shifts;
  Matrix target;
  /// For each line, the sum of its values without the shift.
  std::uint32_t* totals;
};

/// As a Narrowing of rows, for bytes that still have their zero point. Each moves into the target's range.
struct ByteNarrowing {
  Narrowing rows;
  bool is_source_signed;
  bool is_target_signed;
};

/// For processors that multiply 8 or 16 bits and add neighbouring products in one instruction.
struct PackedKernels {
  /// The steps of the depth in a word.
  int group;
  /// Rows are always signed.
  bool has_unsigned_columns;
  void (*pack_rows)(const Narrowing& rows);
  void (*pack_columns)(const Narrowing& columns);
  /// It writes whole vectors, with zeros past the depth.
  void (*pack_bytes)(const ByteNarrowing& bytes);
  /// Its depth counts words.
  Multiply multiply;
};

/// What a softmax knows of a row so far. The total is of weights relative to the peak.
struct RunningSoftmax {
  float peak = -__FLT_MAX__;
  float total = 0;
};

struct ProductKernels {
  std::int64_t lanes;
  /// The largest tile of sums that stays in registers.
  std::int64_t tile_rows;
  std::int64_t tile_vectors;
  /// The share of the second-level cache that a panel of columns may take.
  std::int64_t panel_bytes;
  /// Indexed by `Stored`.
  Multiply outer_products[stored_types];
  Multiply dot_products[stored_types];
  /// Indexed by `Level`.
  Multiply level_dot_products[3];
  void (*unpack_levels[3])(const Unpacking& unpacking);
  /// As outer products of f32 with one row and no left factor.
  Multiply sums;
  Multiply maxima;
  /// Indexed by `Term`.
  void (*slide[3])(const Slide& slide);
  void (*copy_pieces)(const PieceCopy& copy);
  /// Turns whole vectors of a row's next scores into weights, and returns what the earlier ones fade by.
  float (*weigh)(float* scores, std::int64_t count, RunningSoftmax& row);
  /// The floats have room for whole vectors.
  void (*widen_f16)(float* target, const Byte* source, std::int64_t count);
  void (*narrow)(Byte* target, const float* source, std::int64_t count, bool is_f16);
};

extern const ProductKernels scalar_products;
extern const ProductKernels avx2_products;
extern const ProductKernels avx512_products;
extern const ProductKernels neon_products;
extern const PackedKernels avx2_packed;
extern const PackedKernels avx512_packed;
extern const PackedKernels neon_dot_packed;

}  // namespace kiln::cpu::product
