#include "runtime/cpu/product/boxes.h"

#include <ranges>
#include <utility>

#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/ir/bounds.h"
#include "generator/ir/edits.h"

namespace kiln::cpu::product {

Numbers strides_of(const ir::Node& node) {
  Numbers strides{};
  std::ranges::transform(node.access.strides, strides.begin(), &Extent::number);
  return strides;
}

Boxes::Boxes(const ir::Region& region) : loops(count_of(region.loops)) {
  extents.fill(1);
  sizes.fill(1);
  for (int loop = 0; loop < loops; ++loop) extents[loop] = region.loops[loop].extent.number();
}

std::int64_t Boxes::steps(const LoopList& list) const {
  std::int64_t product = 1;
  for (const int loop : list) product *= extents[loop];
  return product;
}

std::int64_t Boxes::count(const LoopList& list) const {
  std::int64_t product = 1;
  for (const int loop : list) product *= count(loop);
  return product;
}

void Boxes::seek(const LoopList& list, std::int64_t number, Numbers& corner) const {
  for (auto loop = list.rbegin(); loop != list.rend(); ++loop) {
    const std::int64_t base = number == 0 || sizes[*loop] == extents[*loop] ? 1 : count(*loop);
    corner[*loop] = base == 1 ? 0 : std::exchange(number, number / base) % base * sizes[*loop];
  }
}

void Boxes::cut(const LoopList& list, std::int64_t most, std::int64_t unit) {
  for (auto loop = list.rbegin(); loop != list.rend(); ++loop) {
    const std::int64_t extent = extents[*loop];
    const std::int64_t even = ceil_div(extent, ceil_div(extent, std::max<std::int64_t>(most, 1)));
    sizes[*loop] = std::min(extent, round_up(even, std::exchange(unit, 1)));
    most = sizes[*loop] == extent ? most / extent : 1;
  }
}

std::optional<std::int64_t> Boxes::flat_stride(const LoopList& list, const Numbers& strides) const {
  std::int64_t stride = 0;
  std::int64_t inner = 1;
  for (auto loop = list.rbegin(); loop != list.rend(); inner *= sizes[*loop++]) {
    if (sizes[*loop] == 1) continue;
    if (inner == 1) stride = strides[*loop];
    if (strides[*loop] != stride * inner) return std::nullopt;
  }
  return stride;
}

void Boxes::number_steps(const LoopList& list, std::int64_t apart, Numbers& strides) const {
  for (auto loop = list.rbegin(); loop != list.rend(); apart *= sizes[*loop++]) strides[*loop] = apart;
}

BoxRoutine::BoxRoutine(ir::Region region, const Boxes& boxes, const LoopList& loops, const Machine& machine,
                       bool streams)
    : boxes_(boxes) {
  ir::look_up_guarded_loads(region);
  // Each access gets a buffer of its own, which starts at the box. A position loads where the box starts.
  ir::Region moved{std::vector<ir::Loop>(region.loops.size()), {}};
  std::vector<ir::NodeId> numbers;
  for (ir::Node& node : region.body) {
    for (ir::NodeId& operand : node.operands) operand = numbers[operand];
    for (ir::Indirect& term : node.access.indirect) term.index = numbers[term.index];
    if (ir::has_access(node)) {
      const bool is_position = node.op == ir::Op::position;
      const int own = count_of(origins_);
      Origin& origin = origins_.emplace_back(Origin{is_position ? -1 : node.access.buffer, strides_of(node)});
      for (std::int64_t& stride : origin.strides) stride *= is_position ? 1 : bytes_of(node.type);
      if (is_position) {
        moved.body.push_back({ir::Op::load, DType::i64, "corner", {}, {own, 0, Extents(moved.loops.size())}});
        node.access.indirect.push_back({ir::last_node(moved), 1, 1});
      } else {
        node.access.buffer = own;
      }
    }
    moved.body.push_back(std::move(node));
    numbers.push_back(ir::last_node(moved));
  }

  for (const int loop : loops) {
    moved.loops[loop].extent = boxes.sizes[loop];
    if (boxes.extents[loop] % boxes.sizes[loop] != 0) ragged_.push_back(loop);
  }
  for (std::size_t number = 0; number < std::size_t{1} << ragged_.size(); ++number) {
    ir::Region box = moved;
    for (std::size_t bit = 0; bit < ragged_.size(); ++bit) {
      const int loop = ragged_[bit];
      if ((number >> bit & 1U) != 0) box.loops[loop].extent = boxes.extents[loop] % boxes.sizes[loop];
    }
    jobs_.push_back(
        compute_job(ir::normalized(std::move(box)), {machine.kernels, 1, streams, machine.runs_in_place}));
  }
}

void BoxRoutine::run(const Numbers& corner, Byte* block, const Call& call, Byte* spare) const {
  auto* addresses = static_cast<Byte**>(__builtin_alloca(origins_.size() * sizeof(Byte*)));
  auto* distances = static_cast<std::int64_t*>(__builtin_alloca(origins_.size() * sizeof(std::int64_t)));
  for (std::size_t i = 0; i < origins_.size(); ++i) {
    const int buffer = origins_[i].buffer;
    distances[i] = distance(origins_[i].strides, corner, boxes_.loops);
    addresses[i] = buffer == block_buffer   ? block
                   : buffer == spare_buffer ? spare
                   : buffer < 0             ? reinterpret_cast<Byte*>(distances + i)
                                            : call.buffer(buffer) + distances[i];
  }
  std::size_t number = 0;
  for (std::size_t bit = 0; bit < ragged_.size(); ++bit)
    number |= std::size_t{boxes_.size_at(ragged_[bit], corner) < boxes_.sizes[ragged_[bit]]} << bit;
  Call own{.addresses = addresses};
  for (std::int64_t task = 0; task < jobs_[number]->tasks; ++task) jobs_[number]->run(task, own);
}

ir::Region region_of_value(const ir::Region& region, ir::NodeId value) {
  ir::Region part{region.loops, {region.body.begin(), region.body.begin() + value + 1}};
  for (ir::Node& node : part.body) {
    if (node.op == ir::Op::store) node = {};
  }
  part.body.push_back({ir::Op::store,
                       region.body[value].type,
                       "panel",
                       {value},
                       {BoxRoutine::block_buffer, 0, Extents(region.loops.size())}});
  ir::drop_unused_nodes(part);
  return part;
}

ir::Region stored_with(ir::Region region, const Numbers& strides) {
  region.body.back().access.strides.assign(strides.begin(), strides.begin() + count_of(region.loops));
  return region;
}

}  // namespace kiln::cpu::product
