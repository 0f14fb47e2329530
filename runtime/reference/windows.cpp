#include "runtime/reference/windows.h"

namespace kiln::reference {

Windows::Windows(const Call& call, Dims sizes)
    : window(std::move(sizes)),
      steps(call.list("steps", Dims(window.size(), 1))),
      dilations(call.list("dilations", Dims(window.size(), 1))),
      before(call.list("before", Dims(window.size(), 0))),
      after(call.list("after", Dims(window.size(), 0))) {}

void Windows::slide_over(Dims spatial_dims, bool rounds_up) {
  image = std::move(spatial_dims);
  for (std::size_t axis = 0; axis < image.size(); ++axis) {
    const std::int64_t room =
        image[axis] + before[axis] + after[axis] - (window[axis] - 1) * dilations[axis] - 1;
    std::int64_t count = (room + (rounds_up ? steps[axis] - 1 : 0)) / steps[axis] + 1;
    while (rounds_up && count > 0 && (count - 1) * steps[axis] >= image[axis] + before[axis]) --count;
    counts.push_back(count);
  }
}

std::vector<std::int64_t> Windows::pixels_under(std::size_t first, std::size_t windows) const {
  std::vector<std::int64_t> table(windows);
  std::vector<std::int64_t> starts(windows);
  for (std::size_t axis = 0; axis < image.size(); ++axis) {
    const std::size_t inner = product(counts, axis + 1, counts.size());
    for (std::size_t i = 0; i < windows; ++i)
      starts[i] = static_cast<std::int64_t>((first + i) / inner % counts[axis]) * steps[axis] - before[axis];
    std::vector<std::int64_t> finer;
    finer.reserve(table.size() * window[axis]);
    for (std::size_t row = 0; row < table.size(); row += windows) {
      for (std::int64_t tap = 0; tap < window[axis]; ++tap) {
        for (std::size_t i = 0; i < windows; ++i) {
          const std::int64_t outer = table[row + i];
          const std::int64_t place = starts[i] + tap * dilations[axis];
          const bool is_inside = outer >= 0 && place >= 0 && place < image[axis];
          const bool is_past = outer == past_padding || place >= image[axis] + after[axis];
          finer.push_back(is_inside ? outer * image[axis] + place : is_past ? past_padding : in_padding);
        }
      }
    }
    table = std::move(finer);
  }
  return table;
}

}  // namespace kiln::reference
