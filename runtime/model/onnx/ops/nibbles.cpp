#include "runtime/model/onnx/ops/nibbles.h"

namespace kiln::importer {
namespace {

Expression masked(Expression bytes, double mask) {
  return bytes.through("bitwise_and", bytes.number(mask));
}

Expression raised(Translation& t, std::size_t position, Expression bytes) {
  return bytes.through("bitwise_xor", bytes.number(static_cast<double>(0x11 * zero_level(t, position))));
}

}  // namespace

std::int64_t zero_level(Translation& t, std::size_t position) {
  return t.shape(t.input(position)).element == int4_element ? 8 : 0;
}

std::optional<Expression> common_zero_points(Translation& t, Expression scales) {
  Extents dims = scales.dims();
  if (zero_level(t, 0) != 0 || dims.empty()) return std::nullopt;
  dims.back() = ceil_div(dims.back(), 2);
  return scales.with(t.filled(DType::u8, dims, 0.0));
}

std::optional<Expression> level_pairs(Translation& t, std::size_t position, bool turns) {
  Extents dims = t.dims(t.input(position));
  if (dims.empty() || !dims.back().is_multiple_of(2) || (turns && !dims[0].is_multiple_of(2)))
    return std::nullopt;
  dims.back() = floor_div(dims.back(), 2);
  const Expression bytes = Expression{&t, t.stored_bytes(t.input(position))}.reshape(dims);
  if (!turns) return raised(t, position, bytes);
  // Two bytes, one above the other, are a square of levels, and become the two bytes of its transpose.
  const Extent rows = floor_div(dims[0], 2);
  const Expression upper = bytes.slice(0, 0, dims[0], 2).reshape({rows, dims[1], 1});
  const Expression lower = bytes.slice(0, 1, dims[0], 2).reshape({rows, dims[1], 1});
  const Expression four = bytes.number(4);
  const Expression squares = joined({masked(upper, 15) + lower.through("left_shift", four),
                                     upper.through("right_shift", four) + masked(lower, 240)},
                                    2);
  return raised(t, position, squares.reshape({rows, 2 * dims[1]}).transpose({1, 0}));
}

Expression single_levels(Translation& t, std::size_t position) {
  const Expression bytes = raised(t, position, {&t, t.stored_bytes(t.input(position))});
  const Extent count = bytes.dims()[0];
  const Expression shifts = bytes.with(t.list(DType::u8, {0.0, 4.0}));
  const Expression levels = masked(bytes.reshape({count, 1}).through("right_shift", shifts), 15);
  const Extents dims = t.dims(t.input(position));
  return levels.reshape({2 * count}).slice(0, 0, product_of(dims)).reshape(dims);
}

}  // namespace kiln::importer
