#include "generator/ops/indices.h"

#include <limits>

#include "generator/descriptor/dtype.h"
#include "generator/fail.h"

namespace kiln {

void check_index_type(const TensorType& indices) {
  if (!is_integer(indices.dtype))
    refuse("indices must have an integer dtype, not {}", name_of(indices.dtype));
  if (indices.quantization) refuse("indices cannot have a scale");
}

LoadedIndex load_index(ir::Builder& body, DType dtype, ir::Access access, std::int64_t bound, bool wrap) {
  const bool is_signed = is_signed_integer(dtype);
  const bool is_wide = bytes_of(dtype) == 8 || bound > std::numeric_limits<std::int32_t>::max();
  const DType type = integer_type(is_wide ? 8 : 4, is_signed);
  LoadedIndex index{};
  index.given = body.cast("widened", type, body.load("index", dtype, std::move(access)));
  index.wrapped = index.given;
  index.bound = body.constant("bound", word_type(type), bound);
  if (is_signed && wrap) {
    // Adding the bound or nothing, not choosing between two sums, keeps the addition from overflowing.
    const ir::NodeId zero = body.constant("first", type, 0);
    const ir::NodeId negative = body.apply("negative", ir::Op::less, {index.given, zero});
    const ir::NodeId turn =
        body.apply("turn", ir::Op::select, {negative, body.constant("wrap", type, bound), zero});
    index.wrapped = body.apply("wrapped", ir::Op::add, {index.given, turn});
  }
  index.place = body.cast("place", word_type(type), index.wrapped);
  index.in_range = body.apply("in_range", ir::Op::less, {index.place, index.bound});
  return index;
}

}  // namespace kiln
