#include "runtime/cpu/bind.h"

#include <algorithm>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/ir/edits.h"

namespace kiln::cpu {
namespace {

void make_constant(ir::Node& node, std::uint64_t bits) {
  node = {.op = ir::Op::constant, .type = node.type, .bits = bits};
}

/// For reducing loops that have no steps. The strides must still have their names, as numbers may all be 0.
void drop_sweeps(ir::Region& region) {
  const ir::Family family{{region}};
  for (int loop = 0; loop < count_of(region.loops); ++loop) {
    if (!region.loops[loop].reduces) continue;
    const std::vector<bool> is_inside = ir::varying_nodes(family, loop, loop + 1);
    for (ir::NodeId id = 0; id < count_of(region.body); ++id) {
      ir::Node& node = region.body[id];
      if (is_inside[id] || ir::is_reduction(node.op))
        make_constant(node, is_inside[id] ? 0 : ir::identity_bits(node.op, node.type));
    }
    region.loops[loop] = {};
  }
  ir::drop_unused_nodes(region);
}

void bind_node(ir::Node& node, const Bindings& bindings) {
  if (node.op == ir::Op::extent) {
    const std::int64_t amount = node.amount.at(bindings);
    return make_constant(node, is_float(node.type) ? to_bits(node.type, amount)
                                                   : amount & highest_integer(word_type(node.type)));
  }
  const auto bind = [&](Extent& extent) { extent = extent.at(bindings); };
  bind(node.access.offset);
  std::ranges::for_each(node.access.strides, bind);
  for (ir::Indirect& term : node.access.indirect) {
    bind(term.stride);
    bind(term.extent);
    if (term.extent == 0 && node.op == ir::Op::load) return make_constant(node, 0);
  }
}

std::vector<ir::Region> bind_regions(const std::vector<ir::Region>& regions, const Bindings& bindings) {
  std::vector<ir::Region> bound;
  bound.reserve(regions.size());
  for (ir::Region region : regions) {
    for (ir::Loop& loop : region.loops) loop.extent = loop.extent.at(bindings);
    const auto lacks_steps = [&region](bool reduces) {
      return std::ranges::any_of(
          region.loops, [=](const ir::Loop& loop) { return loop.reduces == reduces && loop.extent == 0; });
    };
    if (lacks_steps(false)) continue;
    if (lacks_steps(true)) drop_sweeps(region);
    for (ir::Node& node : region.body) bind_node(node, bindings);
    if (!region.body.empty()) bound.push_back(std::move(region));
  }
  return bound;
}

bool has_names(const ir::Region& region) {
  const auto is_named = [](const ir::Node& node) {
    const ir::Access& access = node.access;
    return node.op == ir::Op::extent || !access.offset.is_fixed() || !are_fixed(access.strides) ||
           std::ranges::any_of(access.indirect, [](const ir::Indirect& term) {
             return !are_fixed({term.stride, term.extent});
           });
  };
  return !std::ranges::all_of(region.loops, &Extent::is_fixed, &ir::Loop::extent) ||
         std::ranges::any_of(region.body, is_named);
}

}  // namespace

ir::Program regions_with_names(ir::Program program, bool have_names) {
  for (std::vector<ir::Region>* list : {&program.regions, &program.checks, &program.algorithms})
    std::erase_if(*list, [&](const ir::Region& region) { return has_names(region) != have_names; });
  return program;
}

ir::Program bind_names(const ir::Program& program, const Bindings& bindings) {
  ir::Program bound{program.buffers,
                    bind_regions(program.regions, bindings),
                    bind_regions(program.checks, bindings),
                    program.algorithms,
                    program.stages,
                    program.workspace_bytes.at(bindings),
                    program.runs_in_place};
  for (ir::Region& algorithm : bound.algorithms) {
    for (ir::Loop& loop : algorithm.loops) loop.extent = loop.extent.at(bindings);
    for (ir::Node& node : algorithm.body) bind_node(node, bindings);
  }
  for (ir::Buffer& buffer : bound.buffers) buffer.offset = buffer.offset.at(bindings);
  return bound;
}

}  // namespace kiln::cpu
