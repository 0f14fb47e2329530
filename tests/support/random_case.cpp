#include "tests/support/random_case.h"

#include <algorithm>
#include <cstring>

#include <nlohmann/json.hpp>

#include "generator/base/dtype.h"

namespace kiln::test {

std::int64_t Dice::between(std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
}

DType Dice::any_dtype() {
  return static_cast<DType>(between(0, static_cast<int>(DType::f64)));
}

DType Dice::index_dtype() {
  return static_cast<DType>(between(static_cast<int>(DType::u8), static_cast<int>(DType::i64)));
}

std::vector<std::int64_t> Dice::dims(std::int64_t budget, std::int64_t least_rank, std::int64_t most_rank) {
  std::vector<std::int64_t> result(
      std::clamp(pick<std::int64_t>({0, 1, 2, 2, 2, 3, 3, 4, 5, 8}), least_rank, most_rank));
  for (std::int64_t& extent : result) {
    do {
      extent = pick({1, 2, 2, 3, 4, 5, 8, 16, 17, 21, 32, 33, 64, 85, 128, 255, 257, 1000, 4099, 20000});
    } while (extent > std::max<std::int64_t>(budget, 1));
    budget /= extent;
    if (between(0, 60) == 0) extent = 0;
  }
  std::shuffle(result.begin(), result.end(), random_);
  return result;
}

int Dice::axis(std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  return static_cast<int>(between(-count, count - 1));
}

TensorType Dice::maybe_view(TensorType type, bool may_repeat) {
  if (between(0, 3) != 0) return type;
  std::vector<std::size_t> innermost_first;
  for (std::size_t axis = type.dims.size(); axis-- > 0;) innermost_first.push_back(axis);
  if (between(0, 3) == 0) std::shuffle(innermost_first.begin(), innermost_first.end(), random_);
  type.strides.resize(type.dims.size());
  std::int64_t step = pick({1, 1, 1, 2});
  for (const std::size_t axis : innermost_first) {
    type.strides[axis] = may_repeat && between(0, 9) == 0 ? 0 : step;
    step = step * std::max<std::int64_t>(type.dims[axis], 1) + pick({0, 0, 1, 16});
  }
  return type;
}

Quantization Dice::quantization(DType dtype) {
  return {pick({0.5F, 0.25F, 1.0F, 0.1F, 0.0235F, 0.047F, 3.0F}),
          static_cast<int>(between(is_signed_integer(dtype) ? -128 : 0, 127))};
}

std::int64_t Dice::piece_count() {
  return pick({1, 2, 2, 3, 3, 5, 9, 70});
}

Descriptor Dice::gather() {
  TensorType data{any_dtype(), dims(60'000, 1, 7)};
  if (data.dtype == DType::i8) data.quantization = quantization(data.dtype);
  const int along = axis(data.dims.size());
  const std::int64_t extent = data.dims[(along + data.dims.size()) % data.dims.size()];
  std::int64_t slice = 1;
  for (const std::int64_t other : data.dims) slice *= std::max<std::int64_t>(other, 1);
  const TensorType indices{index_dtype(), dims(90'000 * std::max<std::int64_t>(extent, 1) / slice, 0, 2)};
  const OutOfRange policy =
      extent == 0 ? OutOfRange::zero : pick({OutOfRange::error, OutOfRange::zero, OutOfRange::clamp});
  return Descriptor::gather(maybe_view(data, true), maybe_view(indices, true), {along, policy});
}

Descriptor Dice::one_hot() {
  OneHotOptions options{.depth = pick({1, 2, 3, 10, 21, 64, 255, 256, 1001})};
  const TensorType indices = maybe_view({index_dtype(), dims(80'000 / options.depth, 0, 7)}, true);
  options.axis = axis(indices.dims.size() + 1);
  options.negative = pick({NegativeIndex::wrap, NegativeIndex::off});
  const std::vector<TensorType> values(between(0, 2), {any_dtype()});
  if (values.empty()) {
    options.dtype = any_dtype();
    options.on = between(0, 1) + (options.dtype == DType::boolean ? 0 : 6);
    options.off = between(0, 1);
  }
  return Descriptor::one_hot(indices, values, options);
}

Descriptor Dice::reduce_max() {
  const TensorType data = maybe_view({any_dtype(), dims(120'000, 0, 8)}, true);
  ReduceOptions options{.keep_dims = between(0, 1) == 1};
  for (int along = 0; along < std::ssize(data.dims); ++along) {
    if (between(0, 4) < 2) options.axes.push_back(along);
  }
  return Descriptor::reduce_max(data, options);
}

Descriptor Dice::concat() {
  const bool is_quantized = between(0, 2) == 0;
  const std::int64_t count = piece_count();
  TensorType piece{
      is_quantized ? pick({DType::u8, DType::i8, DType::u8, DType::i16, DType::i32}) : any_dtype(),
      dims(6000 / count, 1, 8)};
  ConcatOptions options{.axis = axis(piece.dims.size()),
                        .rounding = pick({Rounding::half_even, Rounding::half_away})};
  const std::int64_t unit = pick({1, 1, 4, 16});
  std::vector<TensorType> pieces;
  for (std::int64_t i = 0; i < count; ++i) {
    piece.dims[(options.axis + piece.dims.size()) % piece.dims.size()] =
        unit * pick({0, 1, 1, 2, 3, 4, 13, 33});
    if (is_quantized) piece.quantization = quantization(piece.dtype);
    pieces.push_back(maybe_view(piece, true));
  }
  if (is_quantized && between(0, 1) == 0) options.quantization = quantization(piece.dtype);
  return Descriptor::concat(pieces, options);
}

Descriptor Dice::split() {
  const TensorType data = maybe_view({any_dtype(), dims(90'000, 1, 8)}, true);
  SplitOptions options{.axis = axis(data.dims.size())};
  const std::int64_t count = piece_count();
  const std::int64_t extent = data.dims[(options.axis + data.dims.size()) % data.dims.size()];
  const bool is_even = between(0, 2) == 0;
  std::vector<std::int64_t> sizes;
  for (std::int64_t rest = extent; std::ssize(sizes) < count - 1; rest -= sizes.back())
    sizes.push_back(is_even ? extent / count : between(0, std::min(rest, 2 * extent / count + 1)));
  sizes.push_back(-1);
  options.sizes = sizes;
  return Descriptor::split(data, options);
}

Descriptor Dice::descriptor() {
  const Descriptor dense =
      (this->*pick({&Dice::gather, &Dice::one_hot, &Dice::reduce_max, &Dice::concat, &Dice::split}))();
  std::vector<TensorType> outputs;
  for (const TensorType& output : dense.outputs()) outputs.push_back(maybe_view(output, false));
  return dense.with_outputs(outputs);
}

Schedule Dice::hint() {
  return {
      pick({Skeleton::any, Skeleton::any, Skeleton::map, Skeleton::tile, Skeleton::tile, Skeleton::reduce}),
      maybe({1, 2, 4, 8, 16}),
      maybe({1, 7, 32, 96, 256}),
      maybe({1, 2, 3, 8, 40}),
      maybe({1, 2, 3, 16, 50}),
      maybe({1, 2, 5}),
      maybe({1, 2, 3, 4}),
      maybe({1, 2})};
}

Schedule Dice::product_hint() {
  return {.skeleton = Skeleton::contraction,
          .group = pick<std::int64_t>({0, 0, 0, 0, 1}),
          .shuffle = maybe({2}),
          .rows = maybe({1, 12, 16, 32, 64}),
          .columns = maybe({4, 16, 32, 48, 64, 128}),
          .depth = maybe({3, 16, 18, 32, 64}),
          .block_rows = maybe({1, 2, 4, 6}),
          .block_columns = maybe({4, 8}),
          .slices = maybe({1, 2, 3}),
          .parts = maybe({1, 2, 5}),
          .buffers = maybe({1, 2, 3}),
          .product = pick({BlockProduct::any, BlockProduct::any, BlockProduct::portable, BlockProduct::dot}),
          .loads = pick({TileLoads::any, TileLoads::registers, TileLoads::async, TileLoads::direct})};
}

std::uint64_t Dice::data_bits(DType dtype, std::int64_t count) {
  const std::uint64_t bits = random_();
  if (dtype == DType::boolean) return bits % 2;
  if (!is_float(dtype)) return bits;
  // Random bits are NaN so often that every maximum would be one.
  const std::uint64_t top_of_exponent = std::uint64_t{1} << (8 * bytes_of(dtype) - 2);
  if (between(0, count) == 0) return bits | (lowest_bits(dtype) & (2 * top_of_exponent - 1));
  return between(0, 1) == 0 ? bits & ~top_of_exponent : bits & ~(top_of_exponent / 2);
}

std::uint64_t Dice::index_bits(DType dtype, std::int64_t bound, bool may_miss) {
  if (may_miss && between(0, 20) == 0)
    return pick<std::uint64_t>({highest_integer(dtype), lowest_bits(dtype), std::uint64_t{1} << 32U});
  const std::int64_t margin = may_miss ? 2 : 0;
  const auto highest =
      static_cast<std::int64_t>(std::min<std::uint64_t>(highest_integer(dtype), bound + margin - 1));
  return between(std::max(lowest_integer(dtype), -bound - margin), highest);
}

std::vector<reference::Bytes> Dice::inputs(const Descriptor& descriptor) {
  const nlohmann::json json = nlohmann::json::parse(descriptor.json());
  const bool is_gather = descriptor.type() == "gather";
  std::vector<reference::Bytes> arrays;
  for (const TensorType& type : descriptor.inputs()) {
    const bool holds_indices =
        is_gather ? arrays.size() == 1 : descriptor.type() == "one_hot" && arrays.empty();
    const std::int64_t bound = is_gather ? descriptor.inputs()[0].dims[json["axis"]] : json.value("depth", 0);
    const bool may_miss = json.value("out_of_range", "") != "error";
    reference::Bytes& array = arrays.emplace_back(type.element_count() * size_of(type.dtype));
    for (std::size_t at = 0; at < array.size(); at += size_of(type.dtype)) {
      const std::uint64_t bits = holds_indices ? index_bits(type.dtype, bound, may_miss)
                                               : data_bits(type.dtype, type.element_count());
      std::memcpy(&array[at], &bits, size_of(type.dtype));
    }
  }
  return arrays;
}

}  // namespace kiln::test
