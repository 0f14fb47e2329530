// What the runtime needs to start generated kernels. It is stored in the cache beside the binaries.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "generator/ir/ir.h"

namespace kiln {

/// Raise this when kernels built earlier must not run again: after a fix to generated code, or a change
/// to how arguments are passed.
inline constexpr int kernel_abi_version = 2;

/// Takes two arguments: a buffer, and a `ulong` offset in elements.
struct BufferArgument {
  static constexpr std::int64_t bytes = 16;

  ir::Role role = ir::Role::input;
  int position = 0;
  Extent offset = 0;  ///< Elements to add to the tensor's own offset.
  std::int64_t element_bytes = 1;
  std::int64_t alignment = 1;  ///< The bytes that the `aligned` argument vouches for.
  /// Unless this is 0, the kernel also takes an image of the whole buffer, whose pixels are words of this
  /// size: 4, 8 or 16 bytes, as one 32-bit, four 16-bit or four 32-bit unsigned channels.
  std::int64_t pixel_bytes = 0;
};

/// A kernel's arguments are, in order:
/// 1. For each of `buffers`, the buffer, and a `ulong` with the tensor's offset in elements plus the entry's.
/// 2. If `takes_aligned`, a `uint` that is 1 only if each such address is a multiple of its `alignment`. It
///    vouches for the images too.
/// 3. If `reports_faults`, the log, which is a zeroed buffer of FaultRecords, and two `uint`: the number of
///    the launch's own record, and its serial. For a lone launch, two records and two 1s will do.
/// 4. A `long` for each named extent, from `n0` on.
/// 5. For each buffer with `pixel_bytes`, an `image1d_buffer_t` of all of it.
///
/// A launch whose first size is negative returns at once. Without sizes, so does one whose first buffer is
/// null, or its log if it has none. One with images does so where `aligned` is `dry_flag`, since PoCL crashes
/// on a null buffer beside an image.
struct Launch {
  static constexpr std::uint32_t dry_flag = 2;
  static constexpr std::int64_t bytes_a_size = 8;

  std::string kernel;
  std::string schedule;
  Extent groups = 1;  ///< With none, the launch is left out.
  std::int64_t group_size = 1;
  std::vector<BufferArgument> buffers;
  bool takes_aligned = false;
  bool reports_faults = false;
  int sizes = 0;  ///< The count of named extents. Its formulas know them by anonymous_names.

  std::int64_t argument_bytes() const;
  /// Among the first `count` buffers.
  std::int64_t count_images(std::size_t count) const;
  bool has_images() const { return count_images(buffers.size()) > 0; }
};

/// The launches run in order.
struct LaunchPlan {
  std::vector<Launch> launches;
  Extent workspace_bytes = 0;
};

/// The layout that templates/helpers/report.cl writes. Record 0 of a log is the sticky one.
struct FaultRecord {
  static constexpr std::uint32_t sticky_written = 2;

  std::uint32_t stamp;  ///< The serial of the last launch that faulted; a state in record 0.
  std::uint32_t is_signed;
  std::uint64_t index;
  std::uint64_t bound;
};

std::string to_json(const LaunchPlan& plan);
/// Nothing if the text is not what to_json writes.
std::optional<LaunchPlan> parse_launch_plan(std::string_view json);

}  // namespace kiln
