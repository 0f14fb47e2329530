#include "runtime/cpu/byte_map.h"

#include <algorithm>
#include <cmath>

#include "generator/ir/requantize.h"

namespace kiln::cpu {

ByteMap byte_map_of(DType type, const ir::Requantization& requantization) {
  ByteMap map{};
  std::ranges::copy(ir::requantization_table(type, requantization), map.table);
  map.flip = type == DType::i8 ? 0x80 : 0;
  const auto in_16_bits = [](double value) {
    return static_cast<std::int16_t>(std::clamp(std::round(value), -32768.0, 32767.0));
  };
  // The line rounds down, so however the table rounds, an entry is on it or one above.
  const auto& [from, to, rounding] = requantization;
  map.slope = in_16_bits(2048.0 * from.scale / to.scale);
  map.offset = in_16_bits(8.0 * static_cast<double>(to.zero_point + map.flip) -
                          static_cast<double>(from.zero_point + map.flip) * map.slope / 256);
  for (int byte = 0; byte < 256; ++byte) {
    const int line = std::clamp((((byte ^ map.flip) * map.slope >> 8) + map.offset) >> 3, 0, 255);
    const int above = (map.table[byte] ^ map.flip) - line;
    if (above != 0 && above != 1) return map;
    map.raised[byte / 128][byte % 16] |= above << (byte / 16 % 8);
  }
  map.is_linear = true;
  return map;
}

}  // namespace kiln::cpu
