#include "runtime/reference/random_inputs.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "runtime/reference/network.h"

namespace kiln::reference {
namespace {

constexpr std::int64_t no_bound = std::numeric_limits<std::int64_t>::max();

std::int64_t index_bound(const Node& node, const std::vector<TensorType>& types) {
  if (node.type == "one_hot") return node.attributes["depth"];
  const std::vector<std::int64_t>& dims = types[node.in[0]].dims;
  if (node.type != "gather_nd") return dims[node.attributes["axis"]];
  const auto first = dims.begin() + node.attributes.value("batch_dims", 0);
  std::int64_t bound = no_bound;
  std::for_each_n(first, types[node.in[1]].dims.back(),
                  [&](std::int64_t dim) { bound = std::min(bound, dim); });
  return bound;
}

/// For each value, what it should stay below for the indices that come of it to be in range.
std::vector<std::int64_t> index_bounds(const Descriptor& descriptor, const Network& network) {
  std::vector<std::int64_t> bounds(network.value_count, no_bound);
  if (std::ranges::none_of(network.nodes, [](const Node& node) { return node.indices().has_value(); }))
    return bounds;
  const std::vector<TensorType> types = value_types(descriptor, network);
  for (auto node = network.nodes.rbegin(); node != network.nodes.rend(); ++node) {
    std::int64_t passed_on = no_bound;
    for (const std::size_t value : node->out) passed_on = std::min(passed_on, bounds[value]);
    for (const std::size_t value : node->in)
      bounds[value] =
          std::min(bounds[value], value == node->indices() ? index_bound(*node, types) : passed_on);
  }
  return bounds;
}

void plant(Bytes& array, DType dtype, std::size_t count, std::uint64_t bits, std::mt19937_64& random) {
  const std::size_t size = size_of(dtype);
  for (std::size_t i = 0; i < count; ++i)
    std::memcpy(&array[random() % (array.size() / size) * size], &bits, size);
}

/// Among uniform values a long row's extremes occur many times, so a kernel that skipped half of it would
/// pass. Here each greater value is half as common as the one before, down to a single one.
void plant_extremes(Bytes& array, DType dtype, std::mt19937_64& random) {
  const std::size_t size = size_of(dtype);
  const std::uint64_t half = std::uint64_t{1} << (8 * size - 1);
  const std::uint64_t middle = is_signed_integer(dtype) ? 0 : half;
  if (!is_float(dtype)) {
    // The top bytes keep to the middle half of their range.
    for (std::size_t at = size - 1; at < array.size(); at += size)
      array[at] = static_cast<std::byte>(std::to_integer<unsigned>(array[at]) / 2 + (middle == 0 ? 192 : 64));
  }
  // Two, as a float.
  const std::uint64_t edge = half / 2;
  std::uint64_t step = 0;
  for (std::size_t count = array.size() / size / 64; count > 0; count /= 2, ++step) {
    const std::uint64_t far = edge + (is_float(dtype) ? step << (mantissa_bits(dtype) - 5) : step);
    plant(array, dtype, count, is_float(dtype) ? far : middle + far, random);
    plant(array, dtype, count, is_float(dtype) ? half | far : middle - far - 1, random);
  }
}

/// A long product of other values would overflow, vanish, or wrap to 0, whatever a kernel left out of it.
void make_factors(Bytes& array, DType dtype, std::mt19937_64& random) {
  const std::size_t size = size_of(dtype);
  if (!is_float(dtype)) {
    for (std::size_t at = 0; at < array.size(); at += size) array[at] |= std::byte{1};
    return;
  }
  const std::array ones{to_bits(dtype, 1.0), to_bits(dtype, -1.0)};
  for (std::size_t at = 0; at < array.size(); at += size) std::memcpy(&array[at], &ones[random() % 2], size);
  for (const double factor : {0.625, 1.5}) plant(array, dtype, 12, to_bits(dtype, factor), random);
}

/// So few that about half of the rows have one.
void make_rare_flags(Bytes& array, bool rare, std::size_t rows, std::mt19937_64& random) {
  std::ranges::fill(array, static_cast<std::byte>(!rare));
  plant(array, DType::boolean, std::min(rows * 2 / 3 + 1, array.size()), rare ? 1 : 0, random);
}

void plant_special_floats(Bytes& array, DType dtype, std::mt19937_64& random) {
  const std::uint64_t sign = std::uint64_t{1} << (8 * size_of(dtype) - 1);
  const std::uint64_t infinity = lowest_bits(dtype) & (sign - 1);
  for (const std::uint64_t bits : {std::uint64_t{0}, sign, infinity, sign | infinity, sign - 1})
    plant(array, dtype, random() % 2, bits, random);
}

}  // namespace

std::int64_t dense_bytes(const TensorType& type) {
  return type.element_count() * bytes_of(type.dtype);
}

Bytes random_data(const TensorType& type, std::mt19937_64& random) {
  std::uint64_t mask = type.dtype == DType::boolean ? 0x0101010101010101 : ~std::uint64_t{0};
  std::uint64_t ones = 0;
  const int bits = 8 * bytes_of(type.dtype);
  for (int low = 0; is_float(type.dtype) && low < 64; low += bits) {
    const std::uint64_t top_of_exponent = std::uint64_t{1} << (low + bits - 2);
    mask &= ~top_of_exponent;
    ones |= top_of_exponent - (std::uint64_t{4} << (low + mantissa_bits(type.dtype)));
  }
  Bytes bytes(dense_bytes(type) + sizeof mask);
  for (std::size_t at = 0; at + sizeof mask <= bytes.size(); at += sizeof mask) {
    const std::uint64_t word = (random() & mask) | ones;
    std::memcpy(&bytes[at], &word, sizeof word);
  }
  bytes.resize(dense_bytes(type));
  return bytes;
}

Bytes random_indices(const TensorType& type, std::int64_t bound, std::mt19937_64& random) {
  if (bound < 1) refuse("an op with indices needs an index_bound of 1 or more");
  Bytes bytes(dense_bytes(type));
  for (std::size_t at = 0; at < bytes.size(); at += size_of(type.dtype)) {
    const std::uint64_t index = random() % bound;
    std::memcpy(&bytes[at], &index, size_of(type.dtype));
  }
  return bytes;
}

std::vector<Bytes> random_inputs(const Descriptor& descriptor, std::uint64_t seed) {
  const Network network(descriptor);
  const std::vector<std::int64_t> bounds = index_bounds(descriptor, network);
  const auto has = [&](std::string_view ending) {
    return std::ranges::any_of(network.nodes, [&](const Node& node) { return node.type.ends_with(ending); });
  };
  const bool takes_maxima = has("_max");
  const bool takes_extremes = takes_maxima || has("_min");
  const bool multiplies = has("_prod");
  std::mt19937_64 random(seed);
  std::vector<Bytes> arrays;
  for (const TensorType& type : descriptor.inputs()) {
    const DType dtype = type.dtype;
    const std::int64_t bound = bounds[arrays.size()];
    const bool holds_indices = bound != no_bound && !is_float(dtype) && dtype != DType::boolean;
    const std::int64_t most = std::int64_t{1}
                              << std::min(8 * bytes_of(dtype) - (is_signed_integer(dtype) ? 1 : 0), 62);
    Bytes& array = arrays.emplace_back(
        holds_indices ? random_indices(type, std::clamp<std::int64_t>(bound, 1, most), random)
                      : random_data(type, random));
    if (array.empty()) continue;
    if (dtype == DType::boolean) {
      if (takes_extremes)
        make_rare_flags(array, takes_maxima, descriptor.outputs()[0].element_count(), random);
      continue;
    }
    if (multiplies && !holds_indices) {
      make_factors(array, dtype, random);
    } else if (takes_extremes && !holds_indices) {
      plant_extremes(array, dtype, random);
    }
    if (seed % 2 == 0) continue;
    if (is_float(dtype)) plant_special_floats(array, dtype, random);
    if (!holds_indices) continue;
    for (const std::int64_t index : {std::int64_t{-1}, bound, -bound - 1})
      plant(array, dtype, 1, index, random);
  }
  return arrays;
}

}  // namespace kiln::reference
