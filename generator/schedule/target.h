#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "generator/schedule/features.h"

namespace kiln {

/// What the generator knows of a device.
struct Target {
  bool has(Feature feature) const { return features.contains(feature); }

  std::string name;

  // Its limits, which the driver reports.
  std::int64_t compute_units = 1;
  std::int64_t max_group = 1;
  std::int64_t local_bytes = 0;
  std::int64_t argument_bytes = 0;
  int address_bits = 64;
  std::int64_t float_lanes = 8;  ///< Of a CPU's vector registers.
  Features features = {Feature::direct_loads};
  /// The size of its sub-groups is a multiple of this, or can be set to it.
  std::int64_t sub_group = 32;
  bool flushes_halves = false;  ///< Its f16 arithmetic may take subnormal values for 0.

  // What suits its family. target.cpp gives the source of each number.
  bool is_cpu = false;            ///< Wants groups of one, with long loops.
  bool takes_ptx = false;         ///< Inline PTX gives it warp shuffles, and stores that bypass the cache.
  bool has_tensor_cores = false;  ///< NVIDIA's since Ampere, with its asynchronous copies.
  bool stages = true;             ///< Its local memory is faster than its caches.
  /// Products are faster from its caches than from tiles that a group shares.
  bool prefers_direct_loads = false;
  bool prefers_images = false;      ///< Images have a cache of their own.
  bool prefers_broadcasts = false;  ///< A broadcast within a sub-group costs no instruction.
  bool has_watchdog = false;        ///< Its driver ends work that keeps the display waiting.
  bool maps_host_memory = true;     ///< If it shares the host's memory, it can use any page of that in place.
  std::int64_t usual_group = 256;   ///< Most maps take half of it.
  std::int64_t most_pieces = 256;   ///< In one kernel.
  std::int64_t wave = 32;           ///< Work-items that run in step.
  /// Work-items that keep one compute unit busy. Rules give it so many before they give each more to do.
  std::int64_t resident_items = 2048;
  std::int64_t most_sums = 32;        ///< What a work-item can hold of a matrix product, without spills.
  std::int64_t most_registers = 128;  ///< A work-item's, as the cost model counts them.
  /// What the driver counts as compute units, for each one that runs whole groups.
  std::int64_t execution_units = 1;
  std::int64_t unit_local_bytes = 64 * 1024;  ///< The local memory that a compute unit's groups share.
  std::int64_t tile_bytes = 32 * 1024;        ///< A tile's size, where the problem and the limits allow.
};

/// A stand-in for each family of devices, to dump source without a driver. The first is the default, and
/// serves any other GPU. A real device's limits always come from its driver.
const std::vector<Target>& named_targets();
/// Refuses an unknown name.
const Target& find_target(std::string_view name);
/// The stand-in of the family that a device with this vendor and name belongs to.
const Target& family_of(std::string_view vendor, std::string_view name, bool is_cpu);
/// `target`, with no limit above the device's.
Target within_limits(Target target, const Target& device);

}  // namespace kiln
