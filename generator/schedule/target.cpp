// Only `nvidia` and `cpu` have been measured. The other families follow the sources named below, and keep
// Target's defaults where those say nothing. The defaults for sums and registers are a guess.
#include "generator/schedule/target.h"

#include <algorithm>
#include <array>

#include "generator/base/names.h"
#include "generator/base/never_destroyed.h"

namespace kiln {
namespace {

void as_a_phone(Target& gpu) {
  gpu.features.insert(Feature::half);
  gpu.has_watchdog = true;
  gpu.maps_host_memory = false;
}

}  // namespace

const std::vector<Target>& named_targets() {
  constexpr std::int64_t kib = 1024;
  using enum Feature;
  const auto with = [](Target target, auto change) {
    change(target);
    return target;
  };
  static const auto& targets = never_destroyed(std::vector<Target>{
      {"generic", 16, 256, 32 * kib, 1024},
      // Measured on an H200. The CUDA C++ Best Practices Guide also starts from 128 to 256 threads, in whole
      // warps. A thread has 255 registers. Tensor cores need compute capability 8.0, and never take f32.
      with({"nvidia", 132, 1024, 48 * kib, 4352},
           [](Target& gpu) {
             gpu.takes_ptx = gpu.has_tensor_cores = true;
             gpu.features.insert({sub_groups, dot_products});
             gpu.most_sums = 128;
             gpu.most_registers = 300;
             gpu.unit_local_bytes = 228 * kib;
           }),
      // ROCm's OpenCL Optimization guide, 2.6.2: a unit holds 40 wavefronts of 64, and groups of 8 KiB leave
      // room for 32. These sums and registers do not spill under clang.
      with({"amd", 32, 256, 32 * kib, 1024},
           [](Target& gpu) {
             gpu.features.insert({half, sub_groups});
             gpu.wave = 64;
             gpu.resident_items = 40 * gpu.wave;
             gpu.most_sums = 64;
             gpu.most_registers = 200;
             gpu.tile_bytes = 8 * kib;
           }),
      // OpenCL Developer Guide for Intel Processor Graphics, "Work-Group Size Recommendations Summary":
      // groups of 64 to 256, with 4 KiB of local memory. Intel's support article 000059718: an execution unit
      // is 7 threads of up to 32 lanes. Counting 16 of them as a unit is Kiln's choice. Intel's product in
      // OpenCV has 8 lanes and 8 by 4 sums, which do not spill under ocloc.
      with({"intel", 6, 256, 64 * kib, 1024},
           [](Target& gpu) {
             gpu.features.insert({half, sub_groups, dot_products});
             gpu.sub_group = 8;
             gpu.most_registers = 84;
             gpu.prefers_broadcasts = true;
             gpu.usual_group = 128;
             gpu.execution_units = 16;
             gpu.resident_items = 7 * gpu.wave * gpu.execution_units;
             gpu.tile_bytes = 4 * kib;
           }),
      // Arm Mali Bifrost and Valhall OpenCL Developer Guide 3.2: groups of 4 to 64, and smaller with barriers
      // (9.2, which also suggests 128); up to 16 adjacent threads, and 64 registers (9.6); no copies into
      // local memory (7.3.2). Arm Compute Library's blocks for the G76 to the G710 have 4 by 4 sums, and 16
      // bytes of depth a step.
      with({"mali", 8, 256, 32 * kib, 1024},
           [](Target& gpu) {
             as_a_phone(gpu);
             gpu.features.insert({sub_groups, dot_products});
             gpu.sub_group = 16;
             gpu.stages = false;
             gpu.prefers_direct_loads = true;
             gpu.usual_group = 64;
             gpu.wave = 16;
             gpu.most_registers = 64;
             gpu.most_sums = 16;
           }),
      // These are second-hand. Qualcomm's guide 80-NB295-11, 6.3, as quoted elsewhere, asks for 128-bit
      // accesses, and open-source kernels take a half wave to be 64. The 8 by 4 sums, the weights in an image
      // and attention's 64 queries by 32 keys follow LiteRT's GPU delegate and ggml.
      with({"adreno", 2, 1024, 32 * kib, 1024},
           [](Target& gpu) {
             as_a_phone(gpu);
             gpu.features.insert({sub_groups, dot_products, images});
             gpu.most_registers = 112;
             gpu.flushes_halves = gpu.prefers_direct_loads = gpu.prefers_images = true;
             gpu.wave = 64;
           }),
      // PowerVR Compute Development Recommendations, "Maximise Utilisation and Occupancy": tasks of 32
      // threads, and 512 items a cluster. Groups of two tasks are Kiln's choice, and the registers a guess.
      // LiteRT stages weights in local memory there too.
      with({"powervr", 1, 256, 4 * kib, 1024, 32},
           [](Target& gpu) {
             as_a_phone(gpu);
             gpu.usual_group = 2 * gpu.wave;
             gpu.resident_items = 512;
             gpu.most_registers = 64;
             gpu.most_sums = 16;
           }),
      // Measured on PoCL.
      with({"cpu", 8, 1024, 32 * kib, 1024}, [](Target& cpu) { cpu.is_cpu = true; }),
      // Mesa's CPU device runs a group's work-items in vector lanes. Version 22.3 has three silent faults. A
      // switch of more than 78 cases, which nest as branches, takes the wrong one, so a kernel has few
      // pieces. A work-item's loops end after 65,535 turns in all, so it gets a GPU's schedules.
      // templates/helpers/widen.cl avoids the third.
      with({"llvmpipe", 8, 1024, 32 * kib, 1024},
           [](Target& cpu) {
             cpu.stages = false;
             cpu.most_pieces = 64;
           }),
      // It has the least of every limit, for tests.
      {"small", 2, 64, kib, 1024, 32},
  });
  return targets;
}

const Target& find_target(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Target& target : named_targets()) names.push_back(target.name);
  return named_targets()[find_name("target", name, names)];
}

const Target& family_of(std::string_view vendor, std::string_view name, bool is_cpu) {
  if (name.starts_with("llvmpipe")) return find_target("llvmpipe");
  if (is_cpu) return find_target("cpu");
  using Sign = std::pair<std::string_view, std::string_view>;
  // Models come before makers: Intel has sold PowerVR, and a layered driver gives its own vendor.
  constexpr std::array signs{
      Sign{"mali", "mali"},        Sign{"immortalis", "mali"},     Sign{"adreno", "adreno"},
      Sign{"powervr", "powervr"},  Sign{"radeon", "amd"},          Sign{"qualcomm", "adreno"},
      Sign{"freedreno", "adreno"}, Sign{"imagination", "powervr"}, Sign{"nvidia", "nvidia"},
      Sign{"intel", "intel"},      Sign{"advancedmicro", "amd"},   Sign{"amd", "amd"}};
  const std::string text = fold_name(vendor) + "\n" + fold_name(name);
  for (const auto& [sign, family] : signs) {
    if (text.find(sign) != std::string::npos) return find_target(family);
  }
  return find_target("generic");
}

Target within_limits(Target target, const Target& device) {
  for (const auto limit : {&Target::max_group, &Target::local_bytes, &Target::argument_bytes})
    target.*limit = std::min(target.*limit, device.*limit);
  target.address_bits = std::min(target.address_bits, device.address_bits);
  target.has_tensor_cores &= device.has_tensor_cores || !device.takes_ptx;
  // The source of each feature has a portable form inside it, but images are arguments.
  if (!device.has(Feature::images)) target.features.erase(Feature::images);
  if (device.takes_ptx && !device.has(Feature::dot_products)) target.features.erase(Feature::dot_products);
  if (device.has(Feature::sub_groups)) target.sub_group = std::min(target.sub_group, device.sub_group);
  target.flushes_halves |= device.flushes_halves;
  return target;
}

}  // namespace kiln
