#include "runtime/cpu/compute/fetch.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"

namespace kiln::cpu {
namespace {

/// A small tensor is likely to be in a cache, from which only indexed reads come too slowly by themselves.
bool is_worth_fetching(const ir::Region& region, ir::NodeId load) {
  const ir::Node& node = region.body[load];
  const std::int64_t least_bytes = node.access.indirect.empty() ? 8 << 20 : 512 << 10;
  return ir::footprint(region, load) >= least_bytes / bytes_of(node.type);
}

/// The one load that an index is computed from, if there is just one.
std::optional<ir::NodeId> origin_of(const ir::Region& region, ir::NodeId index) {
  std::vector<bool> is_needed(index + 1);
  is_needed[index] = true;
  std::optional<ir::NodeId> origin;
  for (ir::NodeId id = index; id >= 0; --id) {
    if (!is_needed[id]) continue;
    const ir::Node& node = region.body[id];
    if (node.op == ir::Op::position || (node.op == ir::Op::load && (origin || !node.access.indirect.empty())))
      return std::nullopt;
    if (node.op == ir::Op::load) origin = id;
    for (const ir::NodeId input : node.operands) is_needed[input] = true;
  }
  return origin;
}

std::optional<Fetch> whole_tile(const ir::Region& region, const Tiling& tiling, const std::vector<int>& bases,
                                ir::NodeId id) {
  const ir::Access& access = region.body[id].access;
  const std::int64_t size = bytes_of(region.body[id].type);
  Fetch fetch{.place = {bases[id]}, .bytes = size};
  const auto widen = [&](std::int64_t count, std::int64_t stride) {
    fetch.bytes += (count - 1) * std::abs(stride);
    fetch.place.offset += (count - 1) * std::min<std::int64_t>(stride, 0);
  };
  for (const ir::Indirect& term : access.indirect) {
    if (term.extent.number() * std::abs(term.stride.number()) * size <= line_bytes) {
      widen(term.extent.number(), term.stride.number() * size);
      continue;
    }
    const std::optional<ir::NodeId> origin = origin_of(region, term.index);
    if (!origin || fetch.index_size != 0 || region.body[*origin].access.strides[tiling.along] != 0) return {};
    fetch.index_size = bytes_of(region.body[*origin].type);
    fetch.index = {.base = bases[*origin],
                   .stride = region.body[*origin].access.strides[tiling.down].number() * fetch.index_size};
    fetch.index_scale = term.stride.number() * size;
  }
  int near = tiling.along;
  int far = tiling.down;
  if (fetch.index_size == 0 &&
      std::abs(access.strides[far].number()) < std::abs(access.strides[near].number()))
    std::swap(near, far);
  if (std::abs(access.strides[near].number()) * size > line_bytes && tiling.sizes[near] > 1) return {};
  widen(tiling.sizes[near], access.strides[near].number() * size);
  fetch.place.stride = access.strides[far].number() * size;
  if (fetch.place.stride != 0 || fetch.index.stride != 0) fetch.end_run = tiling.sizes[far];
  return fetch;
}

bool move_together(const Tiling& tiling, const ir::Access& left, const ir::Access& right) {
  for (int loop = 0; loop < count_of(tiling.extents); ++loop) {
    if (tiling.count(loop) > 1 && left.strides[loop] != right.strides[loop]) return false;
  }
  return true;
}

/// Loads of neighbouring parts of the same rows need only one fetch.
bool absorb(const Tiling& tiling, Fetch& fetch, const ir::Node& load, const Fetch& other,
            const ir::Node& other_load) {
  if (load.access.buffer != other_load.access.buffer || load.type != other_load.type ||
      fetch.index_size + other.index_size > 0 || fetch.place.stride != other.place.stride ||
      fetch.end_run != other.end_run)
    return false;
  const std::int64_t start =
      other.place.offset + (other_load.access.offset - load.access.offset).number() * bytes_of(load.type);
  const std::int64_t first = std::min(start, fetch.place.offset);
  const std::int64_t end = std::max(start + other.bytes, fetch.place.offset + fetch.bytes);
  if (!move_together(tiling, load.access, other_load.access) ||
      end - first > fetch.bytes + other.bytes + line_bytes)
    return false;
  fetch.place.offset = first;
  fetch.bytes = end - first;
  return true;
}

/// A second sweep finds a row of moderate size in the second-level cache, so it fetches the next row instead.
std::int64_t distance_to_next_row(const ir::Region& region, const Tiling& tiling, const ir::Node& load) {
  constexpr std::int64_t most_bytes = 256 * 1024;
  const std::int64_t size = bytes_of(load.type);
  if (!tiling.reduces(tiling.along) ||
      ir::reducing_trips(region).number() > most_bytes / size / tiling.rows())
    return 0;
  const int loop = ir::parallel_loop_count(region) - 1;
  return tiling.sizes[loop] * load.access.strides[loop].number() * size;
}

/// The next of small tiles is too near to arrive in time, so this goes some steps further along the
/// innermost long loop.
std::int64_t distance_past_small_tiles(const Tiling& tiling, const Fetch& fetch, const ir::Node& load) {
  constexpr std::int64_t long_loop = 8;
  std::int64_t bytes = fetch.end_run * fetch.bytes;
  for (int loop = count_of(tiling.extents) - 1; loop >= 0 && fetch.index_size == 0; --loop) {
    const std::int64_t stride = tiling.sizes[loop] * load.access.strides[loop].number() * bytes_of(load.type);
    if (stride == 0) continue;
    if (tiling.count(loop) >= long_loop) return 4 * fetch_distance / bytes * stride;
    bytes *= tiling.count(loop);
  }
  return 0;
}

void join_runs(Fetch& fetch) {
  if (fetch.index_size > 0 || std::abs(fetch.place.stride) > fetch.bytes + line_bytes) return;
  fetch.bytes += (fetch.end_run - 1) * std::abs(fetch.place.stride);
  fetch.place.offset += (fetch.end_run - 1) * std::min<std::int64_t>(fetch.place.stride, 0);
  fetch.end_run = 1;
}

Fetch share_of(Fetch fetch, std::int64_t share, std::int64_t shares) {
  if (fetch.end_run >= shares) {
    fetch.first_run = fetch.end_run * share / shares;
    fetch.end_run = fetch.end_run * (share + 1) / shares;
    return fetch;
  }
  const std::int64_t lines = ceil_div(fetch.bytes, line_bytes);
  const std::int64_t first = lines * share / shares * line_bytes;
  fetch.place.offset += first;
  fetch.bytes = std::min(fetch.bytes, lines * (share + 1) / shares * line_bytes) - first;
  return fetch;
}

}  // namespace

void Fetch::run(const Frame& next) const {
  // Without this, g++ finds that the function has no effect, and drops the calls to it.
  asm volatile("");
  // As numbers, since these addresses may lie outside the tensor.
  const std::uintptr_t start = reinterpret_cast<std::uintptr_t>(next.bases[place.base]) + place.offset;
  const std::int64_t end = index_size == 0 ? end_run : std::min<std::int64_t>(end_run, next.rows[block]);
  for (std::int64_t number = first_run; number < end; ++number) {
    std::uintptr_t first = start + number * place.stride;
    if (index_size > 0) {
      const Byte* stored = next.bases[index.base] + number * index.stride;
      std::uint32_t guess = *stored;
      if (index_size == 2) std::memcpy(&guess, stored, 2);
      if (index_size > 2) std::memcpy(&guess, stored, 4);
      first += guess * static_cast<std::uintptr_t>(index_scale);
    }
    for (std::uintptr_t at = first - first % line_bytes; at < first + bytes; at += line_bytes)
      __builtin_prefetch(reinterpret_cast<const void*>(at));  // NOLINT(performance-no-int-to-ptr)
  }
}

std::vector<Fetch> plan_fetches(const ir::Region& region, const Tiling& tiling, const std::vector<int>& bases,
                                const std::vector<ir::NodeId>& loads, std::vector<Step>& steps,
                                bool is_second_sweep) {
  // More streams than this would only push each other out of the cache.
  constexpr std::size_t most = 16;
  std::vector<std::pair<Fetch, ir::NodeId>> wholes;
  for (const ir::NodeId id : loads) {
    if (wholes.size() == most || !is_worth_fetching(region, id)) continue;
    const std::optional<Fetch> fetch = whole_tile(region, tiling, bases, id);
    const auto absorbs = [&](auto& known) {
      return absorb(tiling, known.first, region.body[known.second], *fetch, region.body[id]);
    };
    if (fetch && std::ranges::none_of(wholes, absorbs)) wholes.emplace_back(*fetch, id);
  }
  for (auto& [fetch, id] : wholes) {
    join_runs(fetch);
    fetch.place.offset += distance_past_small_tiles(tiling, fetch, region.body[id]);
    if (is_second_sweep) fetch.place.offset += distance_to_next_row(region, tiling, region.body[id]);
  }

  std::vector<std::size_t> long_steps;
  for (std::size_t step = 0; step < steps.size(); ++step) {
    if (tiling.is_whole(steps[step].shape)) long_steps.push_back(step);
  }
  if (long_steps.empty() || wholes.empty()) return {};
  // One step that reads long runs from end to end keeps memory busy without pauses for fetching.
  const auto is_long_run = [](const auto& whole) {
    return whole.first.index_size == 0 && whole.first.bytes >= 2048;
  };
  if (long_steps.size() == 1 && std::ranges::all_of(wholes, is_long_run)) {
    steps[long_steps[0]].prefetches = true;
    return {};
  }
  // Four short steps take about as long as a long one.
  std::vector<std::size_t> turns;
  for (std::size_t step = 0, short_ones = 0; step < steps.size(); ++step) {
    if (tiling.is_whole(steps[step].shape) || ++short_ones % 4 == 0) turns.push_back(step);
  }
  std::vector<Fetch> fetches;
  for (int share = 0; share < count_of(turns); ++share) {
    for (const auto& [whole, id] : wholes) {
      Fetch fetch = share_of(whole, share, count_of(turns));
      fetch.due = turns[share];
      if (fetch.bytes > 0) fetches.push_back(fetch);
    }
  }
  return fetches;
}

}  // namespace kiln::cpu
