#pragma once

#include <string>

#include "generator/emit/nest.h"
#include "generator/schedule/tiles.h"

namespace kiln::emit {

/// Gives each group a tile of a loop's steps, its rows, and takes blocks of them through local memory.
class Staging {
 public:
  /// Sets the kernel's grid. The nest must not itself be staged.
  Staging(const Nest& nest, int row_loop, std::int64_t tile_rows);

  void add(const TileBlock& block);
  /// Adds code that writes to local memory before the body runs.
  void add_fill(const std::string& code) { copy_in_ += code; }
  bool has_short_tile() const { return !nest_.region().loops[row_loop_].extent.is_multiple_of(tile_rows_); }
  /// The body works on `rows` rows from `first_row` on. The indices of the outer loops are declared.
  std::string around(const std::string& body) const;

 private:
  const Nest& nest_;
  int row_loop_;
  std::int64_t tile_rows_;
  Extent tiles_;
  std::string declarations_;
  std::string copy_in_;
  std::string copy_out_;
};

/// The name of the count of words in the block that a node reaches.
std::string words_of(const Nest& nest, ir::NodeId id);

}  // namespace kiln::emit
