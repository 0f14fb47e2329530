// Turns nodes into instructions. Integers of up to 32 bits, and the bits of f16 and bf16, compute in 32-bit
// lanes.
#include <algorithm>
#include <map>

#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "runtime/cpu/byte_map.h"
#include "runtime/cpu/compute/instructions.h"
#include "runtime/cpu/compute/plain.h"
#include "runtime/cpu/elements.h"

namespace kiln::cpu {
namespace {

using ir::Op;
using Kind = Instruction::Kind;

Form form_of(DType type) {
  const bool is_signed = is_signed_integer(type);
  switch (bytes_of(type)) {
    case 1: return is_signed ? Form::i8 : Form::u8;
    case 2: return is_signed ? Form::i16 : Form::u16;
    case 4: return Form::word;
    default: return Form::wide;
  }
}

int bytes_in(Form form) {
  if (form == Form::u8 || form == Form::i8) return 1;
  return form == Form::word ? 4 : form == Form::wide ? 8 : 2;
}

DType lane_type(DType type) {
  return bytes_of(type) < 4 ? DType::i32 : type;
}

/// Whether an op's low bits follow from its operands' low bits, whatever their signs.
bool wraps(Op op) {
  return op == Op::add || op == Op::sub || op == Op::mul || op == Op::reduce_sum || op == Op::reduce_prod;
}

class Selector {
 public:
  explicit Selector(const Setting& setting)
      : setting_(setting), tiling_(setting.tiling), body_(setting.region.body), values_(body_.size()) {}

  Instructions select() && {
    for (ir::NodeId id = 0; id < count_of(body_); ++id) {
      if (body_[id].op != Op::store || !setting_.loads_first) values_[id] = lower(id);
    }
    for (ir::NodeId id = 0; id < count_of(body_) && setting_.loads_first; ++id) {
      if (body_[id].op == Op::store) lower(id);
    }
    return std::move(list_);
  }

 private:
  struct Value {
    Use use;
    /// If not, the bits of a lane above those of the node's type mean nothing.
    bool is_exact = true;
  };

  Value lower(ir::NodeId id) {
    const ir::Node& node = body_[id];
    switch (node.op) {
      case Op::constant: return {constant(node.type, node.bits)};
      case Op::position: return position(id);
      case Op::load: return {load(id)};
      case Op::store: return {store(id)};
      case Op::cast: return cast(node.operands[0], node.type);
      case Op::select: return choice(node);
      case Op::requantize: return requantized(node);
      case Op::report: return {report(node)};
      default: break;
    }
    if (ir::is_reduction(node.op)) return reduction(node);
    return node.operands.size() == 2 ? binary(node)
                                     : Value{map(node.op, DType::f32, {lanes(node.operands[0])})};
  }

  /// Takes on the loops and the shapes of its operands.
  Instruction joined(Instruction instruction) const {
    for (const Use& use : instruction.uses) {
      instruction.loops |= list_[use.source].loops;
      instruction.shape = static_cast<Shape>(instruction.shape | list_[use.source].shape);
    }
    instruction.domain = instruction.shape;
    return instruction;
  }

  Use append(Instruction instruction, Form form) {
    instruction.size = bytes_in(form);
    list_.push_back(std::move(instruction));
    return {count_of(list_) - 1, form};
  }

  Use plain_loop(Microkernel kernel, std::vector<Use> uses, DType result, std::int64_t number = 0) {
    return append(joined({.kernel = kernel, .uses = std::move(uses), .number = number}), form_of(result));
  }

  Use constant(DType type, std::uint64_t bits) {
    if (is_signed_integer(type)) bits = std::get<std::int64_t>(from_bits(type, bits));
    const DType word = word_type(lane_type(type));
    const auto [known, is_new] = constants_.try_emplace({word, bits});
    if (is_new)
      known->second = plain_loop(plain::constant(bytes_of(word)), {}, word, static_cast<std::int64_t>(bits));
    return known->second;
  }

  Use convert(Use use, Form to) {
    return append(joined({.kind = Kind::map, .signature = {.result = to}, .uses = {use}}), to);
  }

  Use widened(Use use) {
    if (use.form == Form::word || use.form == Form::wide) return use;
    const auto [known, is_new] = widened_.try_emplace({use.source, use.form});
    if (is_new) known->second = convert(use, Form::word);
    return known->second;
  }

  /// The low bytes of each element, as they would be stored.
  Use narrowed(Use use, int size) {
    if (size >= 4) return widened(use);
    return bytes_in(use.form) == size ? use : convert(widened(use), size == 1 ? Form::u8 : Form::u16);
  }

  /// The same words, written out along the rows of the domain if they do not change along them.
  Use spread(Use use, Shape domain) {
    if (!is_scalar_in(domain, list_[use.source].shape)) return use;
    const auto [known, is_new] = spread_.try_emplace({use.source, direction_of(domain)});
    if (is_new) {
      known->second =
          append(joined({.kind = Kind::map, .uses = {use}, .shape = direction_of(domain)}), Form::word);
    }
    return known->second;
  }

  Use lanes(ir::NodeId id) { return widened(values_[id].use); }

  Use exact_lanes(ir::NodeId id) {
    const DType type = body_[id].type;
    if (!values_[id].is_exact && bytes_of(type) < 4)
      values_[id] = {{narrowed(values_[id].use, bytes_of(type)).source, form_of(type)}};
    return lanes(id);
  }

  Use map(Op op, DType type, std::vector<Use> uses, std::optional<DType> to = {}) {
    Instruction made = joined({.kind = Kind::map,
                               .signature = {{op}, {}, Form::word, type, to.value_or(type)},
                               .uses = std::move(uses)});
    const bool commutes = op == Op::add || op == Op::mul || op == Op::min || op == Op::max;
    if (commutes && is_scalar_in(made.domain, list_[made.uses[0].source].shape))
      std::swap(made.uses[0], made.uses[1]);
    for (auto use = made.uses.rbegin(); use != made.uses.rend(); ++use) {
      if (find_microkernel(setting_.microkernels, list_, made) == nullptr) *use = spread(*use, made.domain);
    }
    return append(std::move(made), Form::word);
  }

  Value binary(const ir::Node& node) {
    const Op op = node.op;
    const auto operand = [&](int k) {
      return wraps(op) ? lanes(node.operands[k]) : exact_lanes(node.operands[k]);
    };
    std::vector<Use> uses{operand(0), operand(1)};
    DType type = lane_type(body_[node.operands[0]].type);
    const bool is_exact = !wraps(op) && op != Op::div && op != Op::pow;
    if (bytes_of(type) == 8 || op == Op::pow || (op == Op::div && type != DType::f32))
      return {plain_loop(plain::binary(op, type), std::move(uses), lane_type(node.type)), is_exact};
    if (type == DType::u32 && (wraps(op) || op == Op::equal)) type = DType::i32;
    return {map(op, type, std::move(uses)), is_exact};
  }

  Value choice(const ir::Node& node) {
    std::vector<Use> uses{exact_lanes(node.operands[0]), lanes(node.operands[1]), lanes(node.operands[2])};
    if (bytes_of(node.type) == 8) return {plain_loop(plain::select(), std::move(uses), node.type)};
    return {map(Op::select, DType::i32, std::move(uses)),
            values_[node.operands[1]].is_exact && values_[node.operands[2]].is_exact};
  }

  Value cast(ir::NodeId id, DType to) {
    const DType from = body_[id].type;
    const auto float_form = [](DType type) { return type == DType::f16 ? Form::f16 : Form::bf16; };
    if (from == to) return values_[id];
    if (is_half(from)) return {{narrowed(values_[id].use, 2).source, float_form(from)}};
    if (is_half(to)) return {{convert(lanes(id), float_form(to)).source, Form::u16}};
    if (from == DType::f32) return {truncated(lanes(id), to)};
    if (to == DType::f32 && lane_type(from) == DType::i32)
      return {map(Op::cast, DType::i32, {exact_lanes(id)}, to)};
    if (to == DType::f32 || (bytes_of(from) == 8) != (bytes_of(to) == 8))
      return {plain_loop(plain::cast(lane_type(from), lane_type(to)), {exact_lanes(id)}, lane_type(to)),
              false};
    if (bytes_of(to) <= bytes_of(from)) return {values_[id].use, false};
    return {exact_lanes(id), !is_signed_integer(from) || is_signed_integer(to)};
  }

  Value requantized(const ir::Node& node) {
    const ByteMap map = bytes_of(node.type) == 1 ? byte_map_of(node.type, node.requantization) : ByteMap{};
    const Use result = plain_loop(plain::requantize(), {lanes(node.operands[0])}, DType::u32);
    list_.back().requantizer =
        std::make_shared<Requantizer>(Requantizer{node.type, node.requantization, map});
    return {result, false};
  }

  Use truncated(Use floats, DType to) {
    if (lane_type(to) != DType::i32) return plain_loop(plain::cast(DType::f32, to), {floats}, to);
    const Use whole = map(Op::cast, DType::f32, {floats}, DType::i32);
    if (to == DType::i32) return whole;
    const DType range = to == DType::boolean ? DType::u8 : to;
    const Use lowest = constant(range, lowest_bits(range));
    const Use highest = constant(range, highest_integer(range));
    return map(Op::min, DType::i32, {map(Op::max, DType::i32, {whole, lowest}), highest});
  }

  Value reduction(const ir::Node& node) {
    const ir::NodeId operand = node.operands[0];
    DType type = lane_type(body_[operand].type);
    if (type == DType::u32 && wraps(node.op)) type = DType::i32;
    const bool is_plain = bytes_of(type) == 8 || bytes_of(node.type) == 8;
    const Use use = wraps(node.op) ? lanes(operand) : exact_lanes(operand);
    const bool along_rows = tiling_.loops[tiling_.along].reduces;
    const std::int64_t additions = tiling_.tiles(true) * (along_rows ? 1 : tiling_.rows());
    const bool is_long_sum =
        node.op == Op::reduce_sum && type == DType::f32 && additions > (along_rows ? 16 : 256);
    const LoopSet every_loop = (LoopSet{1} << tiling_.loops.size()) - 1;
    const Use result = append(
        {.kind = Kind::reduction,
         .kernel = is_plain ? plain::reduction(node.op, type, node.type) : nullptr,
         .signature =
             {{node.op}, {}, along_rows ? Form::scalar : Form::word, type, is_long_sum ? DType::f64 : type},
         .uses = {is_plain ? use : spread(use, block)},
         .loops = every_loop & ~tiling_.reducing_loops(),
         .shape = along_rows ? column : row,
         .domain = block},
        is_long_sum ? Form::wide : form_of(lane_type(node.type)));
    if (is_long_sum) return {plain_loop(plain::cast(DType::f64, type), {result}, type)};
    return {result, !wraps(node.op)};
  }

  Use report(const ir::Node& node) {
    const auto type_of = [&](int k) { return lane_type(body_[node.operands[k]].type); };
    return append(joined({.kind = Kind::report,
                          .kernel = plain::report(type_of(1), type_of(2)),
                          .uses = {exact_lanes(node.operands[0]), exact_lanes(node.operands[1]),
                                   exact_lanes(node.operands[2])}}),
                  Form::word);
  }

  /// The node's own loops, without those of its indices.
  Instruction at_access(ir::NodeId id, Kind kind, std::vector<Use> uses = {}) const {
    LoopSet loops = 0;
    for (int loop = 0; loop < count_of(tiling_.loops); ++loop)
      loops |= LoopSet{body_[id].access.strides[loop] != 0 && tiling_.extents[loop] > 1} << loop;
    return joined({.kind = kind,
                   .uses = std::move(uses),
                   .node = id,
                   .loops = loops,
                   .shape = tiling_.shape_of(loops)});
  }

  /// The sum of an access's indirect terms.
  Use distances(const ir::Node& node, int unit) {
    Use sum = constant(DType::u64, 0);
    for (const ir::Indirect& term : node.access.indirect) {
      sum = plain_loop(plain::add_scaled(lane_type(body_[term.index].type)), {exact_lanes(term.index), sum},
                       DType::i64, term.stride.number() * unit);
    }
    return sum;
  }

  Value position(ir::NodeId id) {
    const DType type = lane_type(body_[id].type);
    const Use address = append(at_access(id, Kind::view), Form::word);
    return {plain_loop(plain::position(bytes_of(type)), {address, distances(body_[id], 1)}, type), false};
  }

  int loop_along(Shape domain) const { return domain == column ? tiling_.down : tiling_.along; }

  /// The elements between neighbours in a row, or 0 if they are not evenly spaced.
  std::int64_t step_of(const ir::Node& node, Shape domain, Use further) const {
    return is_scalar_in(domain, list_[further.source].shape)
               ? node.access.strides[loop_along(domain)].number()
               : 0;
  }

  /// Whether vector microkernels may work on the tensor itself.
  bool is_direct(const ir::Node& node, Shape domain) const {
    return domain != point && node.access.indirect.empty() && !setting_.loads_first &&
           node.access.strides[loop_along(domain)] == 1 && tiling_.smallest(loop_along(domain)) >= most_lanes;
  }

  Microkernel transposer(const ir::Node& node, Shape domain) const {
    const bool fits = domain == block && node.access.indirect.empty() && bytes_of(node.type) <= 4 &&
                      node.access.strides[tiling_.down] == 1 && node.access.strides[tiling_.along] != 1 &&
                      std::min(tiling_.smallest(tiling_.along), tiling_.smallest(tiling_.down)) >= most_lanes;
    return fits ? setting_.microkernels.transpose[size_class(bytes_of(node.type))] : nullptr;
  }

  Use load(ir::NodeId id) {
    const ir::Node& node = body_[id];
    const int size = bytes_of(node.type);
    const Use view = append(at_access(id, Kind::view), form_of(node.type));
    if (is_direct(node, list_.back().shape)) return view;
    Instruction move = joined({.kind = Kind::move, .uses = {view, distances(node, size)}});
    const std::int64_t step = step_of(node, move.domain, move.uses[1]);
    move.kernel = transposer(node, move.domain);
    if (step == 1) move.kernel = setting_.microkernels.copy;
    if (move.kernel == nullptr)
      move.kernel = step > 1 && step * size <= 4 ? setting_.microkernels.thin_out : plain::load(size);
    return append(std::move(move), view.form);
  }

  /// Whether a tile's runs of output are mostly whole cache lines.
  bool is_worth_streaming(const ir::Node& node, Shape domain) const {
    const std::int64_t size = bytes_of(node.type);
    const std::int64_t bytes = tiling_.sizes[loop_along(domain)] * size;
    const std::int64_t stride = domain == block ? node.access.strides[tiling_.down].number() * size : 0;
    if ((stride == bytes ? bytes * tiling_.rows() : bytes) >= 512) return true;
    return bytes % 64 == 0 && stride % 64 == 0 && node.access.offset.number() * size % 64 == 0;
  }

  Use store(ir::NodeId id) {
    const ir::Node& node = body_[id];
    const int size = bytes_of(node.type);
    Use value = values_[node.operands[0]].use;
    const Use further = distances(node, size);
    if (node.operands.size() == 2) {
      Instruction move = at_access(id, Kind::move, {value, further, exact_lanes(node.operands[1])});
      move.kernel = plain::store_if(size);
      move.uses[0] = value = narrowed(value, size);
      return append(std::move(move), value.form);
    }
    Instruction move = at_access(id, Kind::move, {value, further});
    if (size < 8 && is_scalar_in(move.domain, list_[value.source].shape))
      value = spread(widened(value), move.domain);
    move.uses[0] = value = narrowed(value, size);
    move.kernel = plain::store(size);
    if (is_scalar_in(move.domain, list_[value.source].shape)) return append(std::move(move), value.form);
    if (is_direct(node, move.domain)) {
      const bool streams = setting_.streams && is_worth_streaming(node, move.domain);
      move.kind = streams ? Kind::stream : Kind::copy;
      move.kernel = streams ? setting_.microkernels.stream : setting_.microkernels.copy;
    } else if (node.access.indirect.empty() && step_of(node, move.domain, further) == 1) {
      move.kernel = setting_.microkernels.copy;
    } else if (const Microkernel kernel = transposer(node, move.domain)) {
      move.kernel = kernel;
    }
    return append(std::move(move), value.form);
  }

  const Setting& setting_;
  const Tiling& tiling_;
  const std::vector<ir::Node>& body_;
  Instructions list_;
  std::vector<Value> values_;
  std::map<std::pair<DType, std::uint64_t>, Use> constants_;
  std::map<std::pair<int, Form>, Use> widened_;
  std::map<std::pair<int, Shape>, Use> spread_;
};

}  // namespace

Microkernel find_microkernel(const Microkernels& microkernels, const Instructions& list,
                             const Instruction& instruction) {
  Signature wanted = instruction.signature;
  for (int k = 0; k < count_of(instruction.uses); ++k) {
    const Use& use = instruction.uses[k];
    const bool is_scalar = is_scalar_in(instruction.domain, list[use.source].shape);
    if (is_scalar && use.form != Form::word) return nullptr;
    wanted.operands[k] = is_scalar ? Form::scalar : use.form;
  }
  const Offer* end = microkernels.offers + microkernels.count;
  const Offer* found = std::ranges::find(microkernels.offers, end, wanted, &Offer::signature);
  return found == end ? nullptr : found->run;
}

Instructions select_instructions(const Setting& setting) {
  return Selector(setting).select();
}

}  // namespace kiln::cpu
