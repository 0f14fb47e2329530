// Turns nodes into instructions. Each value is kept in its own type, and computes in lanes of that size.
#include <algorithm>

#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "runtime/cpu/byte_map.h"
#include "runtime/cpu/compute/instructions.h"
#include "runtime/cpu/compute/moves.h"
#include "runtime/cpu/compute/picks.h"
#include "runtime/cpu/compute/scalar_steps.h"

namespace kiln::cpu {
namespace {

using ir::NodeId;
using ir::Op;
using Kind = Instruction::Kind;

/// The type under which microkernels are offered that do not care for an integer's sign.
DType signless(DType type) {
  return is_float(type) ? type : word_type(type);
}

class Selector {
 public:
  explicit Selector(const Setting& setting)
      : setting_(setting), tiling_(setting.tiling), body_(setting.region.body), values_(body_.size()) {
    list_.reserve(2 * body_.size());
  }

  Instructions select() && {
    for (NodeId id = 0; id < count_of(body_); ++id) {
      if (body_[id].op != Op::store || !setting_.loads_first) values_[id] = lower(id);
    }
    for (NodeId id = 0; id < count_of(body_) && setting_.loads_first; ++id) {
      if (body_[id].op == Op::store) lower(id);
    }
    return std::move(list_);
  }

 private:
  Use lower(NodeId id) {
    const ir::Node& node = body_[id];
    const auto operand = [&](int k) { return values_[node.operands[k]]; };
    switch (node.op) {
      case Op::constant:
        return append(
            {.kernel = scalar::constant, .type = node.type, .number = static_cast<std::int64_t>(node.bits)});
      case Op::position: return position(id);
      case Op::load: return load(id);
      case Op::store: return store(id);
      case Op::cast: return cast(operand(0), body_[node.operands[0]].type, node.type);
      case Op::bit_cast: return {in_full(node.operands[0]).source, node.type};
      case Op::requantize: return requantized(node);
      case Op::select: return choice(node);
      case Op::report:
        return append(
            {.kind = Kind::report, .kernel = scalar::report, .uses = {operand(0), operand(1), operand(2)}});
      default: break;
    }
    if (ir::is_reduction(node.op)) return reduction(node);
    if (node.operands.size() == 1) return map({{node.op}}, node.type, {operand(0)});
    if (is_magnitude(node)) return map({{Op::abs}, node.type, node.type}, node.type, {operand(0)});
    const Op op = node.op;
    DType type = arithmetic_type(body_[node.operands[0]].type);
    if (op == Op::add || op == Op::sub || op == Op::mul || op == Op::equal) type = signless(type);
    return map({{op}, type, op == Op::less || op == Op::equal ? DType::u8 : type}, node.type,
               {operand(0), operand(1)});
  }

  /// Takes on the loops and the shapes of its operands.
  void join(Instruction& instruction) const {
    for (const Use& use : instruction.uses) {
      instruction.loops |= list_[use.source].loops;
      instruction.shape = static_cast<Shape>(instruction.shape | list_[use.source].shape);
    }
    instruction.domain = instruction.shape;
  }

  Use append(Instruction instruction) {
    if (instruction.kind != Kind::reduction) join(instruction);
    list_.push_back(std::move(instruction));
    return {count_of(list_) - 1, list_.back().type};
  }

  Use converted(Use floats, DType type) {
    return append({.kind = Kind::map, .uses = {floats}, .type = type});
  }

  /// An f32 that was cast from f16 or bf16 stays in that form, for chains of f32 convert as they read. This
  /// writes it out for anything else.
  Use in_full(NodeId id) {
    if (body_[id].type == DType::f32 && is_half(values_[id].type))
      values_[id] = converted(values_[id], DType::f32);
    return values_[id];
  }

  /// A chain of f32 does not convert an operand that is the same all along a row.
  Use readable_in(Shape domain, Use floats) {
    return is_half(floats.type) && is_scalar_in(domain, list_[floats.source].shape)
               ? converted(floats, DType::f32)
               : floats;
  }

  Use map(const Signature& signature, DType type, Uses uses) {
    Instruction made{.kind = Kind::map, .signature = signature, .uses = uses, .type = type};
    join(made);
    for (Use& use : made.uses) use = signature.from == DType::f32 ? readable_in(made.domain, use) : use;
    return append(std::move(made));
  }

  Use choice(const ir::Node& node) {
    const Use condition = values_[node.operands[0]];
    const Use result = map({{Op::select}, DType::u8, word_type(node.type)}, node.type,
                           {condition, in_full(node.operands[1]), in_full(node.operands[2])});
    Instruction& made = list_.back();
    if (made.domain == block && is_scalar_in(block, list_[condition.source].shape) &&
        tiling_.length() * bytes_of(node.type) >= 4 * vector_bytes) {
      made.kind = Kind::scalar;
      made.kernel = select_rows;
    }
    return result;
  }

  Use cast(Use value, DType from, DType to) {
    if (is_half(from) || value.type == to) return value;
    if (is_half(to)) return converted(value, to);
    if (is_float(from) == is_float(to) && bytes_of(from) == bytes_of(to))
      return {value.source, is_float(to) ? value.type : to};
    if (is_float(from) != is_float(to) && std::max(bytes_of(from), bytes_of(to)) == 8) {
      const Use whole = is_half(value.type) ? converted(value, DType::f32) : value;
      return append({.kernel = scalar::cast(from, to), .uses = {whole}, .type = to});
    }
    const bool truncates = !is_float(to) && bytes_of(to) < bytes_of(from);
    return map({{Op::cast},
                truncates ? signless(from) : arithmetic_type(from),
                is_float(from) ? arithmetic_type(to) : signless(to)},
               to, {value});
  }

  Use requantized(const ir::Node& node) {
    const bool has_table = bytes_of(node.type) == 1;
    const ByteMap map = has_table ? byte_map_of(node.type, node.requantization) : ByteMap{};
    // A look-up's last vector reads again what the one before it wrote, so it must not work in place.
    return append({.kind = Kind::move,
                   .kernel = has_table ? look_up_tile : scalar::requantize,
                   .uses = {values_[node.operands[0]]},
                   .type = node.type,
                   .requantizer = std::make_shared<Requantizer>(Requantizer{node.requantization, map})});
  }

  /// Whether it is the larger of an integer and its negative.
  bool is_magnitude(const ir::Node& node) const {
    const ir::Node& right = body_[node.operands[1]];
    return node.op == Op::max && is_signed_integer(node.type) && right.op == Op::sub &&
           right.operands[1] == node.operands[0] && body_[right.operands[0]].op == Op::constant &&
           body_[right.operands[0]].bits == 0;
  }

  /// What a node negates, or inverts bit by bit, so that the order of its values is reversed.
  std::optional<NodeId> reversed_by(const ir::Node& node) const {
    if (node.op == Op::neg) return node.operands[0];
    if (node.op != Op::sub || is_float(node.type)) return std::nullopt;
    const ir::Node& left = body_[node.operands[0]];
    const bool inverts = left.op == Op::constant && left.bits == highest_integer(word_type(node.type));
    return inverts ? std::optional(node.operands[1]) : std::nullopt;
  }

  Use reduction(const ir::Node& node) {
    const bool along_rows = tiling_.reduces(tiling_.along);
    const bool finds_step = node.op == Op::reduce_arg_max;
    const bool compares = finds_step || node.op == Op::reduce_max;
    const std::optional<NodeId> reversed = compares ? reversed_by(body_[node.operands[0]]) : std::nullopt;
    Use use = values_[reversed.value_or(node.operands[0])];
    // Maxima compare values as they are stored, but down columns each lane also counts its steps.
    DType type = use.type;
    if (!compares || (finds_step && !along_rows)) {
      if (finds_step && !is_float(type) && bytes_of(type) < 4) use = cast(use, type, DType::i32);
      use = readable_in(block, use);
      type = arithmetic_type(use.type);
    }
    const std::int64_t additions = tiling_.tiles(true) * (along_rows ? 1 : tiling_.rows());
    // A long sum goes from tile to tile in f64, so that its error does not grow with its length.
    const bool is_long_sum =
        node.op == Op::reduce_sum && type == DType::f32 && additions > (along_rows ? 16 : 256);
    const DType counter = along_rows ? node.type : word_type(type);
    const LoopSet every_loop = (LoopSet{1} << tiling_.extents.size()) - 1;
    const Use result = append({.kind = Kind::reduction,
                               .signature = {{node.op}, signless(type), signless(type)},
                               .uses = {use},
                               .type = finds_step    ? counter
                                       : is_long_sum ? DType::f64
                                                     : type,
                               .loops = every_loop & ~tiling_.reducing,
                               .shape = along_rows ? column : row,
                               .domain = block,
                               .reverses = reversed.has_value()});
    if (is_long_sum)
      return append({.kernel = scalar::cast(DType::f64, type), .uses = {result}, .type = type});
    return finds_step ? cast(result, counter, node.type) : result;
  }

  /// The node's own loops, and those of these operands.
  Instruction at_access(NodeId id, Kind kind, Uses uses = {}) const {
    LoopSet loops = 0;
    for (int loop = 0; loop < count_of(tiling_.extents); ++loop)
      loops |= LoopSet{body_[id].access.strides[loop] != 0 && tiling_.extents[loop] > 1} << loop;
    Instruction made{.kind = kind,
                     .uses = uses,
                     .type = body_[id].type,
                     .node = id,
                     .loops = loops,
                     .shape = tiling_.shape_of(loops)};
    join(made);
    return made;
  }

  /// Adds the sum of an access's indirect terms to the operands, if it has any.
  Uses with_distances(Uses uses, const ir::Node& node) {
    return with_distances(uses, node, node.access.indirect);
  }

  Uses with_distances(Uses uses, const ir::Node& node, const std::vector<ir::Indirect>& terms) {
    const int unit = address_unit(node);
    std::optional<Use> sum;
    for (const ir::Indirect& term : terms) {
      const Use index = values_[term.index];
      sum = append({.kernel = scalar::add_scaled(index.type),
                    .uses = sum ? Uses{index, *sum} : Uses{index},
                    .type = DType::i64,
                    .number = term.stride.number() * unit});
    }
    if (sum) uses.push_back(*sum);
    return uses;
  }

  Use position(NodeId id) {
    const ir::Node& node = body_[id];
    const Use address = append(at_access(id, Kind::view));
    return append(
        {.kernel = scalar::position(node.type), .uses = with_distances({address}, node), .type = node.type});
  }

  int loop_along(Shape domain) const { return domain == column ? tiling_.down : tiling_.along; }

  /// Whether vector microkernels may work on the tensor itself.
  bool is_direct(const ir::Node& node, Shape domain) const {
    return domain != point && node.access.indirect.empty() && !setting_.loads_first &&
           node.access.strides[loop_along(domain)] == 1 &&
           tiling_.smallest(loop_along(domain)) >= tiling_.lanes;
  }

  Move move_for(const ir::Node& node, const Instruction& move) const {
    const bool has_indices = !node.access.indirect.empty();
    if (move.domain == point || (has_indices && !is_scalar_in(move.domain, list_[move.uses[1].source].shape)))
      return Move::elements;
    return choose_move(setting_.kernels,
                       {node.access.strides[loop_along(move.domain)].number(),
                        move.domain == block ? node.access.strides[tiling_.down].number() : 0,
                        tiling_.count(tiling_.down) == 1 ? tiling_.rows() : 0, has_indices},
                       node.op == Op::store);
  }

  /// For a load whose place along a row comes only from indices that are the same in every row.
  std::optional<Use> picked(const ir::Node& node, Use view) {
    std::vector<ir::Indirect> of_columns;
    std::vector<ir::Indirect> of_rows;
    double reach = 0;
    for (const ir::Indirect& term : node.access.indirect) {
      const Shape shape = list_[values_[term.index].source].shape;
      if (shape == block) return std::nullopt;
      (shape == row ? of_columns : of_rows).push_back(term);
      if (shape == row) reach += std::abs(static_cast<double>(term.stride.number()) * term.extent.number());
    }
    if (of_columns.empty() || (list_[view.source].shape & row) != 0) return std::nullopt;
    Use columns = with_distances({}, node, of_columns)[0];
    // A plan pays only if it serves many rows.
    const bool plans = bytes_of(node.type) == 1 && setting_.kernels.pick_bytes != nullptr &&
                       reach < 1 << 30 && (list_[columns.source].loops & tiling_.moving_loops()) == 0 &&
                       tiling_.extents[tiling_.down] >= 8;
    if (plans)
      columns =
          append({.kind = Kind::move, .kernel = plan_byte_picks, .uses = {columns}, .type = DType::i64});
    return append({.kind = Kind::move,
                   .kernel = plans ? load_planned_bytes : picking_loader(bytes_of(node.type)),
                   .uses = with_distances({view, columns}, node, of_rows),
                   .type = node.type});
  }

  Use load(NodeId id) {
    const ir::Node& node = body_[id];
    const Use view = append(at_access(id, Kind::view));
    if (is_direct(node, list_.back().shape)) return view;
    if (const std::optional<Use> values = picked(node, view)) return *values;
    Instruction move{.kind = Kind::move, .uses = with_distances({view}, node), .type = node.type};
    join(move);
    move.kernel = mover(move_for(node, move), bytes_of(node.type), false);
    return append(std::move(move));
  }

  /// Whether a tile's runs of output are mostly whole cache lines.
  bool is_worth_streaming(const ir::Node& node, Shape domain) const {
    const std::int64_t size = bytes_of(node.type);
    const std::int64_t step = node.access.strides[loop_along(domain)].number();
    const std::int64_t bytes = tiling_.sizes[loop_along(domain)] * step * size;
    const std::int64_t stride =
        domain == block && step == 1 ? node.access.strides[tiling_.down].number() * size : 0;
    if ((stride == bytes ? bytes * tiling_.rows() : bytes) >= 512) return true;
    return bytes % 64 == 0 && stride % 64 == 0 && node.access.offset.number() * size % 64 == 0;
  }

  Use store(NodeId id) {
    const ir::Node& node = body_[id];
    const Use value = in_full(node.operands[0]);
    const bool is_conditional = node.operands.size() == 2;
    const Uses uses = is_conditional ? Uses{value, values_[node.operands[1]]} : Uses{value};
    Instruction move = at_access(id, Kind::move, with_distances(uses, node));
    if (is_conditional) {
      move.kernel = conditional_storer(bytes_of(node.type));
      return append(std::move(move));
    }
    const Move chosen = move_for(node, move);
    if (chosen != Move::elements && is_scalar_in(move.domain, list_[value.source].shape)) {
      const DType word = word_type(node.type);
      move.uses[0] = append({.kind = Kind::map,
                             .signature = {{}, word, word},
                             .uses = {value},
                             .type = word,
                             .shape = direction_of(move.domain)});
    }
    move.kernel = mover(chosen, bytes_of(node.type), true);
    move.streams = setting_.streams && is_worth_streaming(node, move.domain);
    if (is_direct(node, move.domain)) {
      move.kind = Kind::copy;
      if (move.streams) move.kernel = stream_tile;
    }
    return append(std::move(move));
  }

  const Setting& setting_;
  const Tiling& tiling_;
  const std::vector<ir::Node>& body_;
  Instructions list_;
  std::vector<Use> values_;
};

}  // namespace

Instructions select_instructions(const Setting& setting) {
  return Selector(setting).select();
}

}  // namespace kiln::cpu
