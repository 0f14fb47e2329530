#pragma once

#include <string>

#include "generator/emit/nest.h"

namespace kiln::emit {

/// Numbers a family's vectors in the order of their addresses: row by row, and piece by piece in a row.
class Slots {
 public:
  /// Without `ragged`, they are the whole vectors of each line. With it they cover the line, and are aligned
  /// to the main store's address, so that a line may take one more.
  Slots(const Nest& nest, Line line, std::int64_t lanes, bool ragged);

  Extent count() const;
  /// The name of a constant that holds the count.
  std::string count_name() const;
  /// Declares the piece and the loop indices of `slot`, with `start` in place of the line's.
  /// For ragged lines it also declares the lanes that the slot stores: `from` and `to`.
  std::string locate() const;

 private:
  Extent length(const ir::Region& piece) const;
  Extent per_line(const ir::Region& piece) const;
  Extent per_row(const ir::Region& piece) const;
  Extent per_row() const;

  const Nest& nest_;
  Line line_;
  std::int64_t lanes_;
  bool ragged_;
  /// It keeps apart the constants of a kernel's paths.
  std::string prefix_;
};

}  // namespace kiln::emit
