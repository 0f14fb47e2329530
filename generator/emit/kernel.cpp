#include "generator/emit/kernel.h"

#include <algorithm>

#include "generator/arithmetic.h"
#include "generator/descriptor/dtype.h"
#include "generator/emit/cl_types.h"
#include "generator/fail.h"
#include "generator/ir/analysis.h"

namespace kiln::emit {
namespace {

bool needs_wide_indices(const ir::Family& family) {
  // Half the range is left for grids that overshoot.
  constexpr std::int64_t limit = std::int64_t{1} << 31;
  if (ir::trip_count(family, 0, count_of(family.loops())) >= limit) return true;
  return !family.all_pieces([](const ir::Region& piece) {
    return std::ranges::all_of(ir::memory_nodes(piece), [&](ir::NodeId id) {
      return piece.body[id].access.offset + ir::reach(piece, id) < limit;
    });
  });
}

std::string wrapped_list(const std::vector<std::int64_t>& values) {
  std::string text;
  for (std::size_t i = 0; i < values.size(); ++i) {
    text += fmt::format("{}{}", i == 0 ? "" : i % 16 == 0 ? ",\n" : ", ", values[i]);
  }
  return text;
}

}  // namespace

std::string Helpers::define(const std::string& name, std::string_view template_name, Values values) {
  int namesakes = 0;
  for (const Helper& helper : helpers_) {
    if (helper.wanted_name != name) continue;
    if (helper.values == values) return helper.definition.name;
    ++namesakes;
  }
  std::string unique = namesakes == 0 ? name : fmt::format("{}_v{}", name, namesakes + 1);
  Helper& helper = helpers_.emplace_back(Helper{name, values, {unique, ""}});
  values["name"] = unique;
  helper.definition.text = tidy(fill(template_name, values)) + "\n";
  return unique;
}

std::vector<Definition> Helpers::used_by(std::string code) const {
  std::vector<Definition> used;
  for (auto helper = helpers_.rbegin(); helper != helpers_.rend(); ++helper) {
    if (!mentions(code, helper->definition.name)) continue;
    used.insert(used.begin(), helper->definition);
    code += helper->definition.text;
  }
  return used;
}

Kernel::Kernel(const Pass& pass, const std::vector<ir::Buffer>& buffers, Helpers& helpers)
    : pass_(pass), helpers_(helpers) {
  const auto add = [&](const ir::Family& family) {
    add_parameters(family, buffers);
    // A serial loop's addresses are strength-reduced only if its index cannot wrap.
    if (needs_wide_indices(family) || pass.schedule.group == 1) index_type_ = "ulong";
  };
  if (pass.family) add(*pass.family);
  std::ranges::for_each(pass.checks, add);
  launch_.schedule = to_string(pass.schedule);
  launch_.group_size = pass.schedule.group;
  launch_.reports_faults = !pass.checks.empty();
  size("GROUP", pass.schedule.group);
  size("VECTOR", pass.schedule.vector);
  size("ITEMS", pass.schedule.items);
  size("LANES", pass.schedule.lanes);
}

void Kernel::add_parameters(const ir::Family& family, const std::vector<ir::Buffer>& buffers) {
  for (const ir::NodeId id : ir::memory_nodes(family.pieces.front())) {
    for (const ir::Region& piece : family.pieces) {
      const ir::Node& node = piece.body[id];
      if (position_of(node.access.buffer) < parameters_.size()) continue;
      const ir::Buffer& buffer = buffers[node.access.buffer];
      const std::string stem = node.op == ir::Op::store ? "out" : "in";
      const auto earlier = std::ranges::count_if(
          parameters_, [&](const Parameter& other) { return other.name.starts_with(stem); });
      parameters_.push_back({node.access.buffer, node.type, stem + fmt::to_string(earlier)});
      const auto base = pass_.base_offsets.find(node.access.buffer);
      const std::int64_t offset =
          buffer.offset / bytes_of(node.type) + (base == pass_.base_offsets.end() ? 0 : base->second);
      launch_.buffers.push_back({buffer.role, buffer.position, offset, bytes_of(node.type)});
    }
  }
}

std::size_t Kernel::position_of(int buffer) const {
  return std::ranges::find(parameters_, buffer, &Parameter::buffer) - parameters_.begin();
}

std::string Kernel::constant(const std::string& name, std::int64_t value) {
  if (!mentions(constants_, name)) constants_ += fmt::format("const {} {} = {};\n", index_type_, name, value);
  return name;
}

std::string Kernel::size(const std::string& name, std::int64_t value) {
  if (!mentions(constants_, name)) constants_ += fmt::format("enum {{ {} = {} }};\n", name, value);
  return name;
}

std::string Kernel::by_piece(const std::string& name, const std::vector<std::int64_t>& values) {
  if (std::ranges::count(values, values[0]) == count_of(values)) return constant(name, values[0]);
  bool is_multiple = true;
  for (int piece = 0; piece < count_of(values); ++piece) is_multiple &= values[piece] == piece * values[1];
  if (is_multiple) return "piece * " + constant(name + "_STEP", values[1]);
  piece_rows_[name] = values;
  return fmt::format("BY_PIECE[{}][piece]", name);
}

const std::string& Kernel::pointer(int buffer) const {
  return parameters_[position_of(buffer)].name;
}

void Kernel::require_alignment(int buffer, std::int64_t bytes) {
  std::int64_t& alignment = launch_.buffers[position_of(buffer)].alignment;
  alignment = std::max(alignment, bytes);
  launch_.takes_aligned = true;
}

void Kernel::add_prologue(const std::string& code) {
  if (prologue_.find(code) == std::string::npos) prologue_ += code;
}

std::string Kernel::piece_table(const std::string& body) const {
  std::vector<std::string> names;
  std::string rows;
  for (const auto& [name, values] : piece_rows_) {
    if (!mentions(body, name)) continue;
    names.push_back(name);
    rows += fmt::format("{{{}}},  // {}\n", wrapped_list(values), name);
  }
  if (names.empty()) return "";
  // One table, because a device may count each as a constant argument.
  return fmt::format("enum {{ {} }};\n__constant {} BY_PIECE[{}][{}] = {{\n{}}};\n", fmt::join(names, ", "),
                     index_type_, names.size(), piece_rows_.begin()->second.size(), rows);
}

std::pair<std::string, Launch> Kernel::finish(const std::string& body) && {
  std::vector<std::string> signature;
  std::string pointers;
  for (const Parameter& parameter : parameters_) {
    const std::string type = fmt::format("{}__global {}*", parameter.name.starts_with("in") ? "const " : "",
                                         cl_type(parameter.type));
    signature.push_back(fmt::format("{0} restrict {1}_base, ulong {1}_offset", type, parameter.name));
    if (mentions(body, parameter.name))
      pointers += fmt::format("{0} const {1} = {1}_base + {1}_offset;\n", type, parameter.name);
  }
  if (launch_.takes_aligned) signature.emplace_back("uint aligned");
  if (launch_.reports_faults)
    signature.emplace_back("volatile __global uint* faults, uint fault_record, uint serial");
  const std::string source =
      fill("kernel", {{"name", std::string(name_placeholder)},
                      {"schedule", launch_.schedule},
                      {"is_general", when(pass_.family && pass_.family->pieces.front().is_general)},
                      {"group", fmt::to_string(launch_.group_size)},
                      {"groups", fmt::to_string(launch_.groups)},
                      {"signature", fmt::to_string(fmt::join(signature, ",\n"))},
                      {"constants", constants_ + piece_table(tidy(body))},
                      {"first_buffer", parameters_.empty() ? "faults" : parameters_.front().name + "_base"},
                      {"pointers", pointers},
                      {"index", index_type_},
                      {"prologue", prologue_},
                      {"has_barriers", when(mentions(prologue_ + body, "barrier"))},
                      {"body", body}});
  return {tidy(source), std::move(launch_)};
}

}  // namespace kiln::emit
