// The handles that several files of the C API need. `value` is the C++ object that each stands for.
#pragma once

#include <atomic>
#include <vector>

#include <kiln/kiln.h>
#include <kiln/kiln_c.h>

#include "runtime/bindings/c/types.h"

namespace kiln::c {

/// The result points into `device`.
inline kiln_device_info view_of(const DeviceInfo& device) {
  return {device.id.c_str(),           device.name.c_str(),    device.kind.c_str(),   device.vendor.c_str(),
          device.platform.c_str(),     device.version.c_str(), device.driver.c_str(), device.compute_units,
          device.memory_bytes,         device.chip.c_str(),    device.address_bits,   device.process_bits,
          device.has_compiler ? 1 : 0, device.unusable.c_str()};
}

/// Up to this many tensors, a run copies them to the stack.
inline constexpr std::size_t max_tensors_on_stack = 32;

/// An empty vector with capacity for the tensors of a run, if they do not fit the stack.
inline std::vector<Tensor> scratch_for_tensors(const Descriptor& descriptor) {
  const std::size_t count = descriptor.inputs().size() + descriptor.outputs().size();
  std::vector<Tensor> scratch;
  scratch.reserve(count > max_tensors_on_stack ? count : 0);
  return scratch;
}

/// A profile as C reads it. It points into that profile and into itself, so it is never copied.
struct ProfileViews {
  explicit ProfileViews(const Profile& profile);
  ProfileViews(const ProfileViews&) = delete;
  ProfileViews& operator=(const ProfileViews&) = delete;

  std::string table;
  std::string trace;
  std::vector<std::vector<const char*>> nodes;
  std::vector<kiln_launch_profile> launches;
};

/// `options` may be null.
ProfileOptions profile_options(const kiln_profile_options* options);

}  // namespace kiln::c

struct kiln_op {
  kiln::Op value;
};

struct kiln_descriptor {
  kiln::Descriptor value;
};

struct kiln_options {
  kiln::RuntimeOptions value;
};

struct kiln_runtime {
  kiln::Runtime value;
  kiln_device_info device = kiln::c::view_of(value.device());
};

struct kiln_buffer {
  kiln::Buffer value;
};

struct kiln_tensor {
  kiln::Tensor value;
  kiln_buffer buffer{value.buffer()};
  kiln_type type = kiln::c::to_c(value.type());
};

struct kiln_profile {
  kiln::Profile value;
  kiln::c::ProfileViews views{value};
};

struct kiln_event {
  kiln::Event value;
};

struct kiln_plan {
  kiln::Plan value;
  kiln_descriptor descriptor{value.descriptor()};
  mutable std::atomic<bool> is_scratch_taken = false;
  mutable std::vector<kiln::Tensor> scratch = kiln::c::scratch_for_tensors(value.descriptor());
};
