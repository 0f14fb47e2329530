#include "tools/reference/reference.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include <nlohmann/json.hpp>

#include "generator/descriptor/dtype.h"
#include "generator/descriptor/fields.h"
#include "generator/fail.h"

namespace kiln::reference {
namespace {

std::uint64_t bits_at(const Bytes& bytes, std::size_t size, std::size_t element) {
  const auto read = [&](auto word) {
    std::memcpy(&word, &bytes[element * size], sizeof word);
    return static_cast<std::uint64_t>(word);
  };
  if (size == 1) return read(std::uint8_t{});
  if (size == 2) return read(std::uint16_t{});
  return size == 4 ? read(std::uint32_t{}) : read(std::uint64_t{});
}

void put_bits(Bytes& bytes, std::size_t size, std::size_t element, std::uint64_t bits) {
  for (std::size_t i = 0; i < size; ++i) bytes[element * size + i] = static_cast<std::byte>(bits >> (8 * i));
}

/// The largest u64 values are all far out of range, so they may come out alike.
std::int64_t integer_at(const Bytes& bytes, DType dtype, std::size_t element) {
  const Scalar value = from_bits(dtype, bits_at(bytes, size_of(dtype), element));
  if (const auto* number = std::get_if<std::int64_t>(&value)) return *number;
  return static_cast<std::int64_t>(std::min(std::get<std::uint64_t>(value), highest_integer(DType::i64)));
}

std::size_t product(const std::vector<std::int64_t>& dims, std::size_t first, std::size_t end) {
  return std::accumulate(dims.data() + first, dims.data() + end, std::size_t{1}, std::multiplies<>());
}

class Op {
 public:
  Op(const Descriptor& descriptor, const std::vector<Bytes>& inputs)
      : types_(descriptor.inputs()),
        results_(descriptor.outputs()),
        output_(results_.front()),
        inputs_(inputs),
        json_(Json::parse(descriptor.json())),
        axis_(json_.value("axis", 0)),
        size_(size_of(output_.dtype)),
        outputs_(results_.size()) {
    for (std::size_t i = 0; i < results_.size(); ++i) outputs_[i].resize(results_[i].element_count() * size_);
  }

  void gather() {
    const std::vector<std::int64_t>& dims = types_[0].dims;
    const std::int64_t extent = dims[axis_];
    const std::size_t slice = product(dims, axis_ + 1, dims.size());
    const bool clamps = json_["out_of_range"] == "clamp";
    std::vector<std::int64_t> indices(types_[1].element_count());
    for (std::size_t i = 0; i < indices.size(); ++i) indices[i] = integer_at(inputs_[1], types_[1].dtype, i);
    std::size_t written = 0;
    for (std::size_t outer = 0; written < static_cast<std::size_t>(output_.element_count()); ++outer) {
      for (std::int64_t index : indices) {
        if (index < 0) index += extent;
        if (clamps) index = std::clamp<std::int64_t>(index, 0, extent - 1);
        if (index >= 0 && index < extent) {
          std::memcpy(&outputs_[0][written * size_], &inputs_[0][(outer * extent + index) * slice * size_],
                      slice * size_);
        } else {
          for (std::size_t i = 0; i < slice; ++i) put_bits(outputs_[0], size_, written + i, zero());
        }
        written += slice;
      }
    }
  }

  void one_hot() {
    Fields fields(json_);
    const auto value = [&](std::string_view key, std::size_t position) {
      if (position < inputs_.size()) return bits_at(inputs_[position], size_, 0);
      const std::optional<Scalar> baked = fields.scalar(key);
      return baked ? to_bits(output_.dtype, *baked) : zero();
    };
    const std::uint64_t on = value("on", 1);
    const std::uint64_t off = value("off", 2);
    const std::int64_t depth = json_["depth"];
    const bool wraps = json_["negative"] == "wrap";
    const std::size_t inner = product(types_[0].dims, axis_, types_[0].dims.size());
    for (std::int64_t i = 0; i < types_[0].element_count(); ++i) {
      std::int64_t index = integer_at(inputs_[0], types_[0].dtype, i);
      if (index < 0 && wraps) index += depth;
      const std::size_t first = i / inner * depth * inner + i % inner;
      for (std::int64_t label = 0; label < depth; ++label)
        put_bits(outputs_[0], size_, first + label * inner, label == index ? on : off);
    }
  }

  void reduce_max() {
    const std::vector<std::int64_t>& dims = types_[0].dims;
    const std::vector<std::size_t> axes = json_["axes"];
    std::vector<std::size_t> steps(dims.size());
    for (std::size_t axis = dims.size(), step = 1; axis-- > 0;) {
      if (std::ranges::count(axes, axis) == 0) steps[axis] = std::exchange(step, step * dims[axis]);
    }
    std::vector<std::uint64_t> best(output_.element_count(), lowest_bits(output_.dtype));
    std::vector<std::int64_t> index(dims.size());
    const Order order(output_.dtype);
    const std::size_t count = types_[0].element_count();
    for (std::size_t element = 0, target = 0; element < count; ++element) {
      const std::uint64_t bits = bits_at(inputs_[0], size_, element);
      if (order.beats(bits, best[target])) best[target] = bits;
      for (std::size_t axis = dims.size(); axis-- > 0;) {
        target += steps[axis];
        if (++index[axis] < dims[axis]) break;
        target -= steps[axis] * std::exchange(index[axis], 0);
      }
    }
    for (std::size_t i = 0; i < best.size(); ++i) put_bits(outputs_[0], size_, i, best[i]);
  }

  void concat() {
    std::size_t start = 0;
    for (std::size_t i = 0; i < types_.size(); ++i) {
      const Bytes piece = types_[i].quantization == output_.quantization ? inputs_[i] : requantized(i);
      const std::size_t row = row_bytes(types_[i]);
      for (std::size_t outer = 0; outer * row < piece.size(); ++outer) {
        std::memcpy(&outputs_[0][outer * row_bytes(output_) + start], &piece[outer * row], row);
      }
      start += row;
    }
  }

  void split() {
    std::size_t start = 0;
    for (std::size_t i = 0; i < results_.size(); ++i) {
      const std::size_t row = row_bytes(results_[i]);
      for (std::size_t outer = 0; outer * row < outputs_[i].size(); ++outer) {
        std::memcpy(&outputs_[i][outer * row], &inputs_[0][outer * row_bytes(types_[0]) + start], row);
      }
      start += row;
    }
  }

  std::vector<Bytes> outputs() && { return std::move(outputs_); }

 private:
  /// Compares stored values as the numbers that they stand for.
  class Order {
   public:
    explicit Order(DType dtype) : dtype_(dtype), is_float_(is_float(dtype)) {
      if (!is_float_ || size_of(dtype) != 2) return;
      for (std::uint64_t bits = 0; bits <= 0xFFFF; ++bits)
        halves_.push_back(std::get<double>(from_bits(dtype, bits)));
    }

    bool beats(std::uint64_t candidate, std::uint64_t best) const {
      if (!is_float_) return from_bits(dtype_, candidate) > from_bits(dtype_, best);
      const double left = real(candidate);
      const double right = real(best);
      return std::isnan(left) || left > right || (left == right && !std::signbit(left));
    }

   private:
    double real(std::uint64_t bits) const {
      if (!halves_.empty()) return halves_[bits];
      return dtype_ == DType::f32 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                                  : std::bit_cast<double>(bits);
    }

    DType dtype_;
    bool is_float_;
    std::vector<double> halves_;
  };

  std::uint64_t zero() const { return output_.quantization.value_or(Quantization{}).zero_point; }

  std::size_t row_bytes(const TensorType& type) const {
    return product(type.dims, axis_, type.dims.size()) * size_;
  }

  Bytes requantized(std::size_t input) const {
    const Quantization from = types_[input].quantization.value_or(Quantization{});
    const Quantization to = output_.quantization.value_or(Quantization{});
    const bool ties_to_even = json_["rounding"] == "half_even";
    const auto lowest = static_cast<double>(lowest_integer(output_.dtype));
    const auto highest = static_cast<double>(highest_integer(output_.dtype));
    Bytes result(inputs_[input].size());
    for (std::size_t i = 0; i < result.size() / size_; ++i) {
      const float real =
          static_cast<float>(integer_at(inputs_[input], output_.dtype, i) - from.zero_point) * from.scale;
      const double steps = real / to.scale;
      const double whole =
          ties_to_even ? std::rint(steps) : std::copysign(std::floor(std::fabs(steps) + 0.5), steps);
      put_bits(result, size_, i,
               static_cast<std::int64_t>(std::clamp(whole + to.zero_point, lowest, highest)));
    }
    return result;
  }

  const std::vector<TensorType>& types_;
  const std::vector<TensorType>& results_;
  const TensorType& output_;
  const std::vector<Bytes>& inputs_;
  const Json json_;
  std::size_t axis_;
  std::size_t size_;
  std::vector<Bytes> outputs_;
};

}  // namespace

std::vector<Bytes> evaluate(const Descriptor& descriptor, const std::vector<Bytes>& inputs) {
  const std::map<std::string, void (Op::*)()> ops{{"gather", &Op::gather},
                                                  {"one_hot", &Op::one_hot},
                                                  {"reduce_max", &Op::reduce_max},
                                                  {"concat", &Op::concat},
                                                  {"split", &Op::split}};
  Op op(descriptor, inputs);
  (op.*ops.at(descriptor.type()))();
  return std::move(op).outputs();
}

std::optional<std::size_t> first_difference(const Descriptor& descriptor, const Bytes& actual,
                                            const Bytes& expected) {
  const DType dtype = descriptor.outputs().front().dtype;
  const std::size_t size = size_of(dtype);
  if (actual.size() != expected.size()) return std::min(actual.size(), expected.size()) / size;
  if (actual.empty() || std::memcmp(actual.data(), expected.data(), actual.size()) == 0) return std::nullopt;
  const bool any_nan_will_do = descriptor.type() == "reduce_max" && is_float(dtype);
  const auto is_nan = [dtype](std::uint64_t bits) {
    return std::isnan(std::get<double>(from_bits(dtype, bits)));
  };
  for (std::size_t i = 0; i < actual.size() / size; ++i) {
    const std::uint64_t left = bits_at(actual, size, i);
    const std::uint64_t right = bits_at(expected, size, i);
    if (left != right && !(any_nan_will_do && is_nan(left) && is_nan(right))) return i;
  }
  return std::nullopt;
}

}  // namespace kiln::reference
