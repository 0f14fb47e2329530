#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// What the generator knows of a device.
struct Target {
  std::string name;

  // Its limits, which the driver reports.
  std::int64_t compute_units = 1;
  std::int64_t max_group = 1;
  std::int64_t local_bytes = 0;
  std::int64_t argument_bytes = 0;
  int address_bits = 64;
  std::int64_t float_lanes = 8;  ///< Of a CPU's vector registers.

  // What suits its family. docs/devices.md gives the source of each number.
  bool is_cpu = false;            ///< Wants groups of one, with long loops.
  bool takes_ptx = false;         ///< Inline PTX gives it warp shuffles, and stores that bypass the cache.
  bool has_tensor_cores = false;  ///< NVIDIA's since Ampere, with its asynchronous copies.
  bool stages = true;             ///< Its local memory is faster than its caches.
  std::int64_t usual_group = 256;
  std::int64_t most_pieces = 256;      ///< In one kernel.
  std::int64_t wave = 32;              ///< Work-items that run in step.
  std::int64_t resident_items = 2048;  ///< Work-items that keep one compute unit busy.
  std::int64_t most_sums = 32;         ///< What a work-item can hold of a matrix product, without spills.
  std::int64_t unit_local_bytes = 64 * 1024;  ///< The local memory that a compute unit's groups share.
  std::int64_t tile_bytes = 32 * 1024;        ///< A tile's size, where the problem and the limits allow.
};

/// A stand-in for each family of devices, to dump source without a driver. The first is the default.
const std::vector<Target>& named_targets();
/// Refuses an unknown name.
const Target& find_target(std::string_view name);
/// The stand-in of the family that a device with this vendor and name belongs to.
const Target& family_of(std::string_view vendor, std::string_view name, bool is_cpu);
/// `target`, with no limit above the device's.
Target within_limits(Target target, const Target& device);

}  // namespace kiln
