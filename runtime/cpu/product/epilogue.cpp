#include "runtime/cpu/product/epilogue.h"

#include <bit>
#include <cmath>

#include "generator/ir/analysis.h"
#include "generator/ir/edits.h"

namespace kiln::cpu::product {
namespace {

using ir::Op;

bool is_plain_bound(const ir::Node& node) {
  const auto bound = std::bit_cast<float>(static_cast<std::uint32_t>(node.bits));
  return node.op == Op::constant && !std::isnan(bound) && !(bound == 0 && std::signbit(bound));
}

}  // namespace

Epilogue::Epilogue(const Problem& problem, const Blocking& blocking, const Matrix& sums,
                   const Machine& machine)
    : loops_(blocking.boxes.loops) {
  Numbers strides{};
  blocking.boxes.number_steps(blocking.columns, 1, strides);
  blocking.boxes.number_steps(blocking.rows, sums.stride / word_bytes, strides);
  blocking.boxes.number_steps(blocking.batch, sums.batch_stride / word_bytes, strides);
  const DType type = problem.region.body[problem.result].type;
  const auto load_of_sums = [&](int buffer) -> ir::Node {
    return {Op::load, type, "sums", {}, {buffer, 0, {strides.begin(), strides.begin() + loops_}}};
  };
  const LoopList loops = blocking.batch + blocking.rows + blocking.columns;
  ir::Region body = problem.region;
  ir::Node& result = body.body[problem.result];
  result = load_of_sums(BoxRoutine::block_buffer);

  constexpr std::int64_t most_phases = 4;
  const int phase = count_of(loops) - 1;
  if (const std::int64_t phases = blocking.boxes.sizes[phase];
      strides[phase] != 1 && phases > 1 && phases <= most_phases && blocking.parts == 1) {
    LoopList order = loops;
    std::erase(order, phase);
    blocking.boxes.number_steps(order + LoopList{phase}, 1, strides);
    ir::Region copy = stored_with(region_of_value({body.loops, {result}}, 0), strides);
    copy.body.back().access.buffer = BoxRoutine::spare_buffer;
    interleave_.emplace(std::move(copy), blocking.boxes, loops, machine);
    result = load_of_sums(BoxRoutine::spare_buffer);
  }
  ir::drop_unused_nodes(body);
  if (blocking.parts > 1 || interleave_ || !follow_chain(body, blocking, !problem.left))
    routine_.emplace(std::move(body), blocking.boxes, loops, machine);
}

void Epilogue::run(const Numbers& corner, Byte* sums, Byte* spare, const Call& call) const {
  if (interleave_) interleave_->run(corner, sums, call, spare);
  routine_->run(corner, sums, call, spare);
}

std::optional<Epilogue::Source> Epilogue::source_of(const ir::Node& node, const Blocking& blocking,
                                                    std::int64_t step) {
  if (node.op == Op::constant && step == 0) return Source{.bits = static_cast<std::uint32_t>(node.bits)};
  if (node.access.buffer < 0 || node.access.buffer == BoxRoutine::block_buffer || ir::guard_of(node) ||
      !node.access.indirect.empty())
    return std::nullopt;
  const Boxes& boxes = blocking.boxes;
  const Numbers strides = strides_of(node);
  const std::optional<std::int64_t> down = boxes.flat_stride(blocking.rows, strides);
  if (!down || (boxes.flat_stride(blocking.columns, strides) != step && boxes.volume(blocking.columns) > 1))
    return std::nullopt;
  const std::int64_t batch_stride = blocking.batch.empty() ? 0 : strides[blocking.batch.back()];
  return Source{node.access.buffer,
                node.access.offset.number(),
                strides,
                {nullptr, batch_stride * word_bytes, *down * word_bytes}};
}

bool Epilogue::follow_chain(const ir::Region& body, const Blocking& blocking, bool is_pool) {
  using Kind = TileStep::Kind;
  if (std::ranges::count(body.body, Op::store, &ir::Node::op) > 1 ||
      std::ranges::any_of(body.body, [](const ir::Node& node) { return node.type != DType::f32; }))
    return false;
  const std::optional<Source> target = source_of(body.body.back(), blocking, 1);
  if (!target) return false;
  target_ = *target;
  const ir::Node* node = &body.body[body.body.back().operands[0]];
  // The earlier boxes' sums take one step.
  while (node->operands.size() == 2 && count_of(links_) + 1 < BlockProduct::most_steps) {
    const ir::Node* value = &body.body[node->operands[0]];
    const ir::Node* other = &body.body[node->operands[1]];
    if (node->op != Op::div && !source_of(*other, blocking, 0) && !source_of(*other, blocking, 1))
      std::swap(value, other);
    std::optional<Source> operand = source_of(*other, blocking, 0);
    Kind kind = Kind::add;
    if (node->op == Op::add && !operand) {
      kind = Kind::add_matrix;
      operand = source_of(*other, blocking, 1);
    } else if (node->op == (is_pool ? Op::div : Op::mul)) {
      kind = Kind::scale;
    } else if ((node->op == Op::max || node->op == Op::min) && is_plain_bound(*other)) {
      kind = node->op == Op::max ? Kind::at_least : Kind::at_most;
    } else if (node->op != Op::add) {
      return false;
    }
    if (!operand) return false;
    links_.insert(links_.begin(), {kind, *operand});
    node = value;
  }
  return node->access.buffer == BoxRoutine::block_buffer;
}

Matrix Epilogue::Source::at(const Numbers& corner, int loops, const Call& call) const {
  if (buffer < 0) return {reinterpret_cast<Byte*>(const_cast<std::uint32_t*>(&bits))};
  return {call.buffer(buffer) + (offset + distance(strides, corner, loops)) * word_bytes, matrix.batch_stride,
          matrix.stride};
}

void Epilogue::complete(BlockProduct& block, const Numbers& corner, const Call& call) const {
  for (const Link& link : links_)
    block.steps[block.step_count++] = {link.kind, link.operand.at(corner, loops_, call)};
  block.target = target_.at(corner, loops_, call);
}

}  // namespace kiln::cpu::product
