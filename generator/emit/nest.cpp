#include "generator/emit/nest.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/emit/syntax.h"
#include "generator/ir/analysis.h"

namespace kiln::emit {

Nest::Nest(Kernel& kernel, const ir::Family& family, std::string prefix)
    : kernel_(kernel), family_(family), prefix_(std::move(prefix)) {}

int Nest::loop_count() const {
  return count_of(family_.loops());
}

std::string Nest::by_piece(const std::string& name, const PieceNumber& number) const {
  Extents values;
  values.reserve(family_.pieces.size());
  for (const ir::Region& piece : family_.pieces) values.push_back(number(piece));
  return kernel_.by_piece(prefix_ + name, values);
}

std::string Nest::index(int loop) {
  return fmt::format("i{}", loop);
}

std::string Nest::declare(const std::string& name, const std::string& value) const {
  return fmt::format("const {} {} = {};\n", kernel_.index_type(), name, value);
}

std::string Nest::extent(int loop) const {
  return by_piece(fmt::format("EXTENT{}", loop),
                  [loop](const ir::Region& piece) { return piece.loops[loop].extent; });
}

std::vector<Digit> Nest::digits(int first, int end) const {
  std::vector<Digit> result;
  for (int loop = first; loop < end; ++loop) result.push_back({index(loop), extent(loop)});
  return result;
}

std::string Nest::split(const std::string& number, const std::vector<Digit>& digits) const {
  std::string code;
  std::string quotient = number;
  for (int i = count_of(digits) - 1; i >= 0; --i) {
    code.insert(0, fmt::format("const {} {} = {}{};\n", kernel_.index_type(), digits[i].name, quotient,
                               i > 0 ? " % " + digits[i].count : ""));
    quotient += " / " + digits[i].count;
  }
  return code;
}

Extent Nest::trips_with(int first, int end, int loop, const Extent& steps) const {
  if (loop < first || loop >= end) return ir::trip_count(region(), first, end);
  return ir::trips_without(region(), first, end, loop) * steps;
}

std::string Nest::find_piece(const std::string& column, const PieceNumber& width) const {
  constexpr int most_to_scan = 6;
  const int count = count_of(family_.pieces);
  const Extent first_width = width(region());
  const std::string& type = kernel_.index_type();
  const auto is_alike = [&](const ir::Region& piece) { return width(piece) == first_width; };
  if (family_.all_pieces(is_alike)) {
    return fmt::format("const uint piece = {1} / {2};\nconst {0} place = {1} % {2};\n", type, column,
                       kernel_.constant(prefix_ + "PIECE_WIDTH", first_width));
  }
  // When only the last piece differs, the starts are still multiples of the first width.
  const bool divides =
      std::all_of(family_.pieces.begin(), family_.pieces.end() - 1, is_alike) && surely_below(0, first_width);
  Extents starts{0};
  for (int piece = 1; piece < count; ++piece)
    starts.push_back(starts.back() + width(family_.pieces[piece - 1]));
  const std::string start = kernel_.by_piece(prefix_ + "START", starts);
  return fill("find_piece", {{"index", type},
                             {"column", column},
                             {"pieces", kernel_.size("PIECES", count)},
                             {"start", start},
                             {"later_start", kernel_.by_piece(prefix_ + "START", starts, "later")},
                             {"step", divides ? prefix_ + "START_STEP" : ""},
                             {"scan", when(count <= most_to_scan)},
                             {"first_jump", fmt::to_string(floor_pow2(count - 1))}});
}

std::string Nest::name(ir::NodeId id) const {
  return fmt::format("{}_{}", node(id).name, id);
}

std::string Nest::pointer(ir::NodeId id) const {
  if (ir::has_common_buffer(family_, id))
    return kernel_.pointer(node(id).access.buffer) + (is_staged(id) ? "_tile" : "");
  return fmt::format("{}_{}", node(id).op == ir::Op::store ? "target" : "source", id);
}

std::string Nest::select_pointer(ir::NodeId id) const {
  if (ir::has_common_buffer(family_, id)) return "";
  // Were the offset added in each case, compilers would hoist every sum and run out of registers.
  std::string code =
      fmt::format("{0}__global {1}* {2};\nulong {2}_offset;\nswitch (piece) {{\n",
                  node(id).op == ir::Op::store ? "" : "const ", cl_type(node(id).type), pointer(id));
  for (int piece = 0; piece < count_of(family_.pieces); ++piece) {
    code += fmt::format("{0}: {1} = {2}_base; {1}_offset = {2}_offset; break;\n",
                        piece + 1 < count_of(family_.pieces) ? fmt::format("case {}", piece) : "default",
                        pointer(id), kernel_.pointer(family_.pieces[piece].body[id].access.buffer));
  }
  return code + fmt::format("}}\n{0} += {0}_offset;\n", pointer(id));
}

std::string Nest::select_pointers() const {
  std::string code;
  for (const ir::NodeId id : ir::memory_nodes(region())) code += select_pointer(id);
  return code;
}

std::string Nest::with_pointers(const std::string& before, const std::string& code) const {
  std::string declarations;
  for (const ir::NodeId id : ir::memory_nodes(region())) {
    if (mentions(code, pointer(id)) && !mentions(before, pointer(id))) declarations += select_pointer(id);
  }
  return before + declarations + code;
}

std::string Nest::type_of_address(ir::NodeId id) const {
  // A position is not bounded by any buffer's size.
  return node(id).op == ir::Op::position && bytes_of(node(id).type) == 8 ? "ulong" : kernel_.index_type();
}

void Nest::add_term(std::string& sum, ir::NodeId id, const std::string& factor, const std::string& label,
                    const std::function<Extent(const ir::Access&)>& number) const {
  const Extent first = number(node(id).access);
  const auto of_piece = [&](const ir::Region& piece) { return number(piece.body[id].access); };
  const bool is_common =
      family_.all_pieces([&](const ir::Region& piece) { return of_piece(piece) == first; });
  if (is_common && first == 0) return;
  const bool subtracts = is_common && first.is_negative();
  const Extent size = subtracts ? -first : first;
  const std::string text = !is_common ? by_piece(fmt::format("NODE{}_{}", id, label), of_piece)
                           : size.is_fixed()
                               ? to_string(size)
                               : fmt::format("({})({})", type_of_address(id), kernel_.formula(size));
  sum += sum.empty() ? (subtracts ? "-" : "") : (subtracts ? " - " : " + ");
  sum += factor.empty() ? text : text == "1" ? factor : fmt::format("{} * {}", factor, text);
}

void Nest::add_loop_term(std::string& sum, ir::NodeId id, const std::string& factor, int loop) const {
  const std::string cast = type_of_address(id) == kernel_.index_type() ? "" : "(ulong)";
  add_term(sum, id, cast + factor, fmt::format("STRIDE{}", loop),
           [loop](const ir::Access& access) { return access.strides[loop]; });
}

Nest::Terms Nest::terms(ir::NodeId id, const std::optional<Step>& step) const {
  const ir::Access& access = node(id).access;
  const auto staged = staged_.find(access.buffer);
  const Staged tile = staged == staged_.end() ? Staged{-1, 0} : staged->second;
  // Compilers fold the steps of an unrolled loop into their instructions only if nothing that might wrap
  // around is added to them. So the part of an address that those loops change is a subscript of its own.
  Terms terms;
  const bool has_rising_taps = separates_taps_ && std::ranges::none_of(access.strides, &Extent::is_negative);
  const bool is_whole = node(id).op == ir::Op::position ||
                        (!has_rising_taps && (tile.row_loop >= 0 || ir::has_negative_terms(node(id))));
  std::string& rest = is_whole ? terms.base : terms.rest;

  add_term(terms.base, id, "", "OFFSET", [&](const ir::Access& own) { return own.offset - tile.offset; });
  for (int loop = std::max(tile.row_loop, 0); loop < loop_count(); ++loop) {
    if (step && loop >= step->line.first && loop < step->line.last) continue;
    const std::string at = step && loop == step->line.last ? step->start : index(loop);
    if (at.empty()) continue;
    add_loop_term(family_.loops()[loop].reduces ? rest : terms.base, id,
                  loop == tile.row_loop ? fmt::format("({} - first_row)", at) : at, loop);
  }
  for (const ir::Indirect& term : access.indirect) {
    const std::string cast =
        cl_type(node(term.index).type) == type_of_address(id) ? "" : "(" + type_of_address(id) + ")";
    add_term(terms.base, id, cast + name(term.index), "", [&](const ir::Access&) { return term.stride; });
  }
  if (step && !step->lane.empty())
    add_loop_term(rest, id, (kernel_.index_type() == "uint" ? "" : "(ulong)") + step->lane, step->line.last);
  return terms;
}

std::string Nest::address(ir::NodeId id, const std::optional<Step>& step) const {
  const auto [base, rest] = terms(id, step);
  if (base.empty() && rest.empty()) return "0";
  return base.empty() || rest.empty() ? base + rest : base + " + " + rest;
}

std::string Nest::subscript(ir::NodeId id, const std::optional<Step>& step) const {
  return as_subscript(id, address(id, step));
}

std::string Nest::as_subscript(ir::NodeId id, const std::string& sum) const {
  // NVIDIA's compiler takes constants out of an unsigned subscript even where the rest of it is below 0.
  return ir::has_negative_terms(node(id)) ? fmt::format("({})({})", kernel_.index_type().substr(1), sum)
                                          : sum;
}

std::string Nest::element(ir::NodeId id, const std::optional<Step>& step) const {
  if (const auto own = redirected_.find(id); own != redirected_.end()) {
    std::string lanes;
    if (step && step->start != "start")
      add_loop_term(lanes, id, "(" + step->start + " - start)", step->line.last);
    if (step && !step->lane.empty()) add_loop_term(lanes, id, step->lane, step->line.last);
    return lanes.empty() ? own->second : fmt::format("(&{})[{}]", own->second, as_subscript(id, lanes));
  }
  const auto [base, rest] = terms(id, step);
  if (base.empty() || rest.empty()) return fmt::format("{}[{}]", pointer(id), subscript(id, step));
  return fmt::format("(&{}[{}])[{}]", pointer(id), as_subscript(id, base), rest);
}

std::string Nest::line_start(ir::NodeId id, Line line) const {
  return fmt::format("({})((size_t){} / {} + ({}))", kernel_.index_type(), pointer(id),
                     bytes_of(node(id).type), address(id, {{line, ""}}));
}

std::string Nest::outer_address(ir::NodeId id, int end) const {
  std::string sum;
  for (int loop = 0; loop < end; ++loop) add_loop_term(sum, id, index(loop), loop);
  return sum;
}

}  // namespace kiln::emit
