#include "runtime/cpu/compute/tiling.h"

#include <algorithm>
#include <limits>

#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/ir/sweeps.h"
#include "runtime/cpu/compute/moves.h"

namespace kiln::cpu {
namespace {

/// Costs are for this many elements, in about the cycles that they take.
constexpr std::int64_t costed_lanes = vector_bytes / 4;

/// Estimates what a tile of two loops would cost.
class AxisCosts {
 public:
  AxisCosts(const ir::Region& region, const Kernels& kernels) : region_(region), kernels_(kernels) {
    const ir::Family family{{region}};
    for (int loop = 0; loop < count_of(region.loops); ++loop)
      varies_.push_back(ir::varying_nodes(family, loop, loop + 1));
  }

  /// For each element.
  double of_tile(int along, int down, std::int64_t lanes) const {
    const auto length = static_cast<double>(std::min<std::int64_t>(extent(along), 1024));
    const double rows = std::min(static_cast<double>(extent(down)), 1024 / length);
    const double vectors = static_cast<double>(ceil_div(static_cast<std::int64_t>(length), costed_lanes));
    double tile = 60;
    for (ir::NodeId id = 0; id < count_of(region_.body); ++id) {
      const ir::Node& node = region_.body[id];
      if (node.op == ir::Op::constant) continue;
      const ir::NodeId source = ir::is_reduction(node.op) ? node.operands[0] : id;
      const bool has_rows = varies_[down][source] || node.op == ir::Op::store;
      const double each = ir::has_access(node) ? of_access(node, along, down) : 1;
      // Rows of f32 bring their lanes together four at a time.
      const double merging = node.type == DType::f32 ? 4 : 12;
      double each_row = ir::is_reduction(node.op) && region_.loops[along].reduces ? merging : 3;
      if (extent(along) < lanes && ir::has_access(node)) each_row += std::min(length, 6.0);
      const double cost =
          12 + (varies_[along][source] ? (has_rows ? rows : 1) * (each_row + vectors * each)
                                       : (has_rows ? rows / (ir::has_access(node) ? 2 : costed_lanes) : 0));
      // What does not change along the reducing loops runs once for all their tiles.
      const bool reduces_along = region_.loops[along].reduces;
      const bool is_swept = reduced_ == 1 || source != id || varies_[reduces_along ? along : down][id];
      tile += is_swept ? cost : cost * std::min(1.0, (reduces_along ? length : rows) / reduced_);
    }
    return tile / (rows * length);
  }

  /// The most lanes that a vector of the body has: those of its narrowest arithmetic.
  std::int64_t lanes() const {
    const auto& body = region_.body;
    const bool has_maximum =
        ir::find_node(region_, ir::Op::reduce_max) || ir::find_node(region_, ir::Op::reduce_arg_max);
    int narrowest = 4;
    for (ir::NodeId id = 0; id < count_of(body); ++id) {
      const ir::Node& node = body[id];
      if (has_maximum && is_half(node.type)) narrowest = std::min(narrowest, 2);
      if (node.operands.empty() || node.op == ir::Op::report) continue;
      const ir::NodeId last = node.op == ir::Op::store ? node.operands[0] : node.operands.back();
      const auto repeats = [&](const std::vector<bool>& varies) { return varies[id] && !varies[last]; };
      if (node.op == ir::Op::store && std::ranges::none_of(varies_, repeats)) continue;
      const int size = bytes_of(body[last].type);
      if (node.op == ir::Op::cast && size == bytes_of(node.type)) continue;
      narrowest = std::min(narrowest, node.op == ir::Op::cast ? std::max(size, bytes_of(node.type)) : size);
    }
    return vector_bytes / narrowest;
  }

 private:
  std::int64_t extent(int loop) const { return region_.loops[loop].extent.number(); }

  double of_access(const ir::Node& node, int along, int down) const {
    const std::int64_t size = bytes_of(node.type);
    const std::int64_t step = node.access.strides[along].number();
    const std::int64_t stride = node.access.strides[down].number();
    const bool stores = node.op == ir::Op::store;
    if (ir::has_varying_index(node.access, varies_[along])) return 24;
    if (step == 0) return 0;
    const double weight = stores ? 1.5 : 1;
    const bool shares_lines = stride != 0 && std::abs(stride) * size < line_bytes;
    const bool has_vector = extent(along) * size >= vector_bytes;
    switch (choose_move(kernels_, {step, stride, extent(down), !node.access.indirect.empty()}, stores)) {
      // Short runs that lie far apart are slow to come from memory.
      case Move::rows: return std::abs(stride) > 4 * extent(along) && extent(along) * size < 1024 ? 4 : 1;
      case Move::thin_out:
      case Move::interleave:
        if (has_vector) return 2;
        break;
      case Move::transpose:
        if (std::min(extent(along), extent(down)) * size >= 16) return stores ? 4.4 : 4;
        break;
      case Move::elements: break;
    }
    // The bytes that are brought into the cache for each one that the tile uses.
    const std::int64_t spread = std::min(std::abs(step) * size, line_bytes);
    return weight * (6 + (shares_lines ? 0 : static_cast<double>(spread) / 4));
  }

  const ir::Region& region_;
  const Kernels& kernels_;
  const double reduced_ = static_cast<double>(ir::reducing_trips(region_).number());
  /// For each loop and each node.
  std::vector<std::vector<bool>> varies_;
};

void set_limits(const ir::Region& region, Tiling& axes) {
  for (const ir::Node& node : region.body) {
    const bool sums_floats = node.op == ir::Op::reduce_sum && node.type == DType::f32;
    if (ir::is_reduction(node.op) && axes.reduces(axes.down)) {
      // Running results must stay in the cache, and these two keep a second array.
      const bool has_two = sums_floats || node.op == ir::Op::reduce_arg_max;
      axes.most_length =
          std::min<std::int64_t>(axes.most_length, 16 * 1024 / (has_two ? 16 : bytes_of(node.type)));
    }
    // A tile is summed in f32, so its error grows with its size. An arg-max reads its tile twice.
    if (sums_floats && axes.reduces(axes.down)) axes.most_rows = 256;
    if (sums_floats || node.op == ir::Op::reduce_arg_max)
      axes.most_length = std::min<std::int64_t>(axes.most_length, 4096);
    if (node.access.buffer < 0) continue;
    const std::int64_t stride = std::abs(node.access.strides[axes.down].number());
    const std::int64_t step = std::abs(node.access.strides[axes.along].number());
    if (step > 1 && stride < step && (stride > 0 || !node.access.indirect.empty()))
      axes.crosswise_rows = std::max(axes.crosswise_rows,
                                     (node.op == ir::Op::store ? 8 : 1) * line_bytes / bytes_of(node.type));
  }
}

/// About `wanted`, in whole cache lines if it can be, and leaving the last tile a whole vector.
std::int64_t even_size(std::int64_t extent, std::int64_t wanted, std::int64_t lanes) {
  if (extent <= wanted + wanted / 4 || (wanted >= lanes && extent < wanted + lanes)) return extent;
  if (wanted < lanes) return std::max<std::int64_t>(wanted, 1);
  const std::int64_t unit = std::clamp<std::int64_t>(floor_pow2(wanted / 2), lanes, line_bytes);
  const std::int64_t even = round_up(ceil_div(extent, ceil_div(extent, wanted)), unit);
  const auto leaves_vector = [=](std::int64_t size) { return (extent - 1) % size + 1 >= lanes; };
  for (std::int64_t size = even; size <= even + 2 * unit; size += unit) {
    if (leaves_vector(size)) return std::min(size, extent);
  }
  for (std::int64_t size = even; size <= 2 * even; ++size) {
    if (leaves_vector(size)) return std::min(size, extent);
  }
  return even;
}

}  // namespace

std::int64_t Tiling::tiles(bool of_reducing) const {
  std::int64_t product = 1;
  for (int loop = 0; loop < count_of(extents); ++loop)
    product *= reduces(loop) == of_reducing ? count(loop) : 1;
  return product;
}

LoopSet Tiling::moving_loops() const {
  LoopSet set = 0;
  for (int loop = 0; loop < count_of(extents); ++loop) set |= LoopSet{count(loop) > 1} << loop;
  return set;
}

Tiling choose_axes(const ir::Region& region, const Kernels& kernels) {
  const AxisCosts costs(region, kernels);
  const int count = count_of(region.loops);
  Tiling best{.sizes = std::vector<std::int64_t>(count, 1), .lanes = costs.lanes()};
  for (const ir::Loop& loop : region.loops) {
    best.reducing |= LoopSet{loop.reduces} << best.extents.size();
    best.extents.push_back(loop.extent.number());
  }
  // An arg-max must meet its steps in their order, and down columns it counts them in 32 bits.
  const bool keeps_order = ir::find_node(region, ir::Op::reduce_arg_max).has_value();
  const bool needs_rows = keeps_order && ir::reducing_trips(region).number() > UINT32_MAX;
  double lowest = std::numeric_limits<double>::infinity();
  for (int along = count - 1; along >= (needs_rows ? count - 1 : 0); --along) {
    for (int down = count - 1; down >= 0; --down) {
      if (along == down || (best.reducing != 0 && best.reduces(along) == best.reduces(down))) continue;
      if (keeps_order && std::max(along, down) != count - 1) continue;
      // Inner loops keep to the order of memory, so another pair must be clearly better.
      if (const double cost = costs.of_tile(along, down, best.lanes); cost < 0.8 * lowest) {
        lowest = cost;
        best.along = along;
        best.down = down;
      }
    }
  }
  set_limits(region, best);
  return best;
}

bool could_hold_values(const ir::Region& region, const Tiling& axes) {
  const std::int64_t most = axes.reduces(axes.along) ? 16384 : 512;
  if (std::popcount(axes.reducing) != 1 || axes.extents.back() > most) return false;
  const std::vector<ir::Sweep> sweeps = ir::plan_sweeps(region, true);
  return std::ranges::any_of(sweeps, [](const ir::Sweep& sweep) { return !sweep.restored.empty(); });
}

Tiling cut_into_tiles(Tiling axes, std::int64_t area, bool holds) {
  const std::int64_t along = axes.extents[axes.along];
  const std::int64_t down = axes.extents[axes.down];
  std::int64_t length = area;
  std::int64_t least_rows = 1;
  if (holds) {
    length = axes.reduces(axes.along) ? along : std::max<std::int64_t>({area / down, 16, axes.lanes});
    least_rows = axes.reduces(axes.along) ? 1 : down;
  } else {
    if (axes.crosswise_rows > 0 || axes.reduces(axes.down)) {
      // Rows share cache lines, or the cost of loading and storing running results.
      least_rows = std::min({down, area / axes.lanes, std::max<std::int64_t>(axes.crosswise_rows, 4)});
    }
    length = std::min(area / least_rows, axes.most_length);
  }
  axes.sizes[axes.along] = even_size(along, length, axes.lanes);
  // A row that is reduced in several tiles is read from end to end before the next.
  if (axes.reduces(axes.along) && axes.count(axes.along) > 1) axes.most_rows = 1;
  std::int64_t rows = std::max(least_rows, std::min(area / axes.pitch(), axes.most_rows));
  if (axes.crosswise_rows > 0 && rows < down) rows -= rows % least_rows;
  axes.sizes[axes.down] = even_size(down, rows, axes.lanes);
  return axes;
}

}  // namespace kiln::cpu
