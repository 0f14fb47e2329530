// Where the windows of pools and convolutions lie.
#pragma once

#include "runtime/reference/ops.h"

namespace kiln::reference {

/// Windows over an image, which is a tensor's spatial axes. Both are counted in NumPy's order.
struct Windows {
  static constexpr std::int64_t in_padding = -1;
  static constexpr std::int64_t past_padding = -2;

  /// Leaves `image` and `counts` to the caller.
  Windows(const Call& call, Dims sizes);
  /// Sets both.
  void slide_over(Dims spatial_dims, bool rounds_up = false);

  std::size_t taps() const { return product(window, 0, window.size()); }
  std::size_t pixels() const { return product(image, 0, image.size()); }
  std::size_t count() const { return product(counts, 0, counts.size()); }
  /// The pixel under each tap of a run of windows, as [tap, window].
  std::vector<std::int64_t> pixels_under(std::size_t first, std::size_t windows) const;

  Dims window;
  Dims steps;
  Dims dilations;
  Dims before;
  Dims after;
  Dims image;
  Dims counts;
};

inline Dims spatial_dims(const Array& x) {
  return {x.dims().begin() + 2, x.dims().end()};
}

inline Dims with_batch_and_channels(std::int64_t batch, std::int64_t channels, Dims spatial) {
  spatial.insert(spatial.begin(), {batch, channels});
  return spatial;
}

}  // namespace kiln::reference
