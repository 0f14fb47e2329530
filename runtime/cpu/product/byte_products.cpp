#include "runtime/cpu/product/byte_products.h"

#include <utility>

#include "generator/ir/analysis.h"

namespace kiln::cpu::product {
namespace {

/// What moves a type's range onto that of a signed byte, or of an unsigned one.
std::int32_t shift_into(bool is_unsigned, const Operand& operand) {
  return (is_unsigned ? 128 : 0) - (operand.byte_type == DType::u8 ? 128 : 0);
}

std::uint32_t* words_at(Byte* place) {
  return reinterpret_cast<std::uint32_t*>(place);
}

}  // namespace

ZeroPoints::ZeroPoints(const Operand& operand, const Blocking& blocking, std::int32_t added,
                       const Machine& machine)
    : batch_stride_(round_up(blocking.boxes.volume(operand.loops), machine.kernels.products->lanes) *
                    word_bytes),
      bytes_(batch_stride_ * blocking.boxes.volume(blocking.batch)) {
  ir::Region region = operand.zero_point;
  const ir::NodeId given = region.body.back().operands[0];
  region.body.back() = {.type = DType::i32, .bits = static_cast<std::uint32_t>(added)};
  region.body.push_back({ir::Op::add, DType::i32, "shift", {given, ir::last_node(region)}});
  Numbers strides{};
  blocking.boxes.number_steps(operand.loops, 1, strides);
  blocking.boxes.number_steps(blocking.batch, batch_stride_ / word_bytes, strides);
  routine_.emplace(stored_with(region_of_value(region, ir::last_node(region)), strides), blocking.boxes,
                   blocking.batch + operand.loops, machine);
}

ByteProducts::ByteProducts(const Problem& problem, const Blocking& blocking, const Machine& machine)
    : kernels_(*machine.kernels.products),
      packed_(*machine.kernels.packed),
      moves_(machine.kernels),
      row_shifts_(problem.left.value(), blocking, shift_into(false, problem.left.value()), machine),
      column_shifts_(problem.right, blocking, shift_into(packed_.has_unsigned_columns, problem.right),
                     machine) {
  const Boxes& boxes = blocking.boxes;
  const auto take = [this](std::int64_t bytes) {
    return std::exchange(bytes_, bytes_ + round_up(bytes, 64));
  };
  const auto part = [&](std::int64_t lines, std::int64_t stride) {
    return Part{take(boxes.volume(blocking.batch) * lines * stride), lines * stride, stride};
  };
  const std::int64_t rows = boxes.volume(blocking.rows);
  const std::int64_t words = round_up(ceil_div(boxes.volume(blocking.depth), packed_.group), kernels_.lanes);
  const std::int64_t columns = round_up(boxes.volume(blocking.columns), kernels_.lanes);
  for (std::int64_t& offset : column_terms_) offset = take(column_shifts_.bytes());
  row_shifts_at_ = take(row_shifts_.bytes());
  row_totals_at_ = take(rows * word_bytes);
  row_terms_ = part(rows, 2 * word_bytes);
  rows_ = part(rows, words * word_bytes);
  columns_ = part(words, columns * word_bytes);
  if (blocking.turns_bytes) unturned_ = part(columns, words * word_bytes);
  for (std::int64_t word = 0; word < words; ++word) offsets_.push_back(word * columns_.stride);
}

void ByteProducts::pack_columns(const BlockProduct& block, Stored right, const Numbers& corner, Byte* room,
                                const Call& call) const {
  const Matrix shifts = column_shifts_.load(corner, room, call);
  for (std::int64_t step = 0; step < block.batch; ++step) {
    Byte* terms = room + step * shifts.batch_stride;
    Narrowing columns{block.columns,
                      block.depth,
                      block.right.at(step),
                      block.offsets,
                      words_at(terms),
                      columns_.in(room).at(step),
                      words_at(terms + column_terms_[1])};
    if (right == Stored::i32) {
      packed_.pack_columns(columns);
      continue;
    }
    const Matrix target = std::exchange(columns.target, unturned_.in(room).at(step));
    packed_.pack_bytes({columns, right == Stored::i8, !packed_.has_unsigned_columns});
    const auto whole_vectors = [&](std::int64_t count) -> std::size_t {
      return round_up(count, kernels_.lanes);
    };
    moves_.transpose[size_class(word_bytes)]({target.start, target.stride, columns.target.start,
                                              columns.target.stride, whole_vectors(block.columns)},
                                             whole_vectors(ceil_div(block.depth, packed_.group)), true);
  }
}

void ByteProducts::multiply(const BlockProduct& block, Stored left, const Numbers& corner, Byte* room,
                            const Call& call) const {
  const Matrix shifts = row_shifts_.load(corner, room + row_shifts_at_, call);
  std::uint32_t* totals = words_at(room + row_totals_at_);
  for (std::int64_t step = 0; step < block.batch; ++step) {
    const std::uint32_t* own = words_at(shifts.at(step).start);
    const Narrowing rows{block.rows, block.depth, block.left.at(step), nullptr, own, rows_.in(room).at(step),
                         totals};
    left == Stored::i32 ? packed_.pack_rows(rows) : packed_.pack_bytes({rows, left == Stored::i8, true});
    std::uint32_t* terms = words_at(row_terms_.in(room).at(step).start);
    for (std::int64_t row = 0; row < block.rows; ++row) {
      terms[2 * row] = 0U - totals[row] - own[row] * static_cast<std::uint32_t>(block.depth);
      terms[2 * row + 1] = 0U - own[row];
    }
  }

  BlockProduct words = block;
  words.depth = ceil_div(block.depth, packed_.group);
  words.left = rows_.in(room);
  words.right = columns_.in(room);
  words.offsets = offsets_.data();
  packed_.multiply(words);

  words.depth = 2;
  words.left = row_terms_.in(room);
  words.right = {room, columns_.stride};
  words.offsets = column_terms_.data();
  words.step_count = 1;
  words.steps[0] = {.operand = block.target};
  kernels_.outer_products[static_cast<int>(Stored::i32)](words);
}

}  // namespace kiln::cpu::product
