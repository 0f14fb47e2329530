#include "generator/ir/requantize.h"

#include <algorithm>
#include <cmath>

#include "generator/descriptor/dtype.h"

namespace kiln::ir {

ByteTable requantization_table(DType dtype, const Requantization& requantization) {
  const auto& [from, to, rounding] = requantization;
  const auto lowest = static_cast<int>(lowest_integer(dtype));
  const int highest = lowest + 255;
  ByteTable table{};
  for (int stored = lowest; stored <= highest; ++stored) {
    const float real = static_cast<float>(stored - from.zero_point) * from.scale;
    const float steps = std::clamp(real / to.scale, -1024.0F, 1024.0F);
    const float whole = rounding == Rounding::half_even ? std::nearbyint(steps) : std::round(steps);
    const int result =
        from == to ? stored : std::clamp(static_cast<int>(whole) + to.zero_point, lowest, highest);
    table[static_cast<std::uint8_t>(stored)] = static_cast<std::uint8_t>(result);
  }
  return table;
}

}  // namespace kiln::ir
