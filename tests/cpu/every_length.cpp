#include "tests/cpu/every_length.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "generator/base/dtype.h"
#include "runtime/core/runtime_state.h"
#include "tests/device/harness.h"

namespace kiln::test {
namespace {

/// Memory between two pages that fault on any access.
class Guarded {
 public:
  Guarded()
      : page_(sysconf(_SC_PAGESIZE)),
        start_(static_cast<std::byte*>(
            mmap(nullptr, room + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    EXPECT_EQ(mprotect(start_ + page_, room, PROT_READ | PROT_WRITE), 0);
  }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded() { munmap(start_, room + 2 * page_); }

  /// A tensor `gap` bytes from the upper guard, or from the lower one if `gap` is negative.
  Tensor place(const TensorType& type, std::int64_t gap) const {
    std::byte* data = gap < 0 ? start_ + page_ : start_ + page_ + room - gap - type.span_bytes();
    return {shared_runtime().wrap(data, type.span_bytes()), type};
  }

 private:
  static constexpr std::size_t room = 1 << 17;
  std::size_t page_;
  std::byte* start_;
};

}  // namespace

std::vector<reference::Bytes> moderate_inputs(const Descriptor& descriptor, Dice& dice) {
  std::vector<reference::Bytes> arrays;
  for (const TensorType& type : descriptor.inputs()) {
    const std::size_t size = size_of(type.dtype);
    reference::Bytes& array = arrays.emplace_back(type.element_count() * size);
    for (std::size_t at = 0; at < array.size(); at += size) {
      const std::uint64_t bits =
          is_float(type.dtype) ? to_bits(type.dtype, static_cast<double>(dice.between(-4000, 4000)) / 1000)
          : type.dtype == DType::i64 ? dice.between(-110, 110)
                                     : dice.data_bits(type.dtype, type.element_count());
      std::memcpy(&array[at], &bits, size);
    }
  }
  return arrays;
}

void at_every_length(const std::function<Descriptor(std::int64_t)>& make, const Lengths& lengths) {
  constexpr std::byte poison{0xA5};
  Runtime& rt = shared_runtime();
  const std::array<Guarded, 5> memory;
  Dice dice(7);
  for (std::int64_t length = lengths.shortest; length <= lengths.longest; ++length) {
    const Descriptor descriptor = make(length);
    const Plan plan = detail::compile_tuned(rt, descriptor, {{.stream = lengths.streams ? 2 : 1}});
    const std::vector<reference::Bytes> arrays =
        lengths.is_moderate ? moderate_inputs(descriptor, dice) : dice.inputs(descriptor);
    const reference::Array expected = reference::evaluate(descriptor, arrays)[0];
    const std::size_t bytes = descriptor.outputs()[0].span_bytes();
    const auto size = static_cast<std::int64_t>(size_of(descriptor.outputs()[0].dtype));
    reference::Bytes accepted;
    for (std::int64_t gap = -size; gap < 32; gap += size) {
      std::vector<Tensor> inputs;
      for (std::size_t i = 0; i < arrays.size(); ++i) {
        const TensorType& type = descriptor.inputs()[i];
        inputs.push_back(memory.at(i + 1).place(
            type, gap < 0 ? gap : gap - gap % static_cast<std::int64_t>(size_of(type.dtype))));
        rt.write(inputs[i], arrays[i].data(), arrays[i].size());
      }
      const Tensor output = memory[0].place(descriptor.outputs()[0], gap < 0 ? gap : gap * 3 % 32);
      rt.write(output, reference::Bytes(bytes, poison).data(), bytes);
      plan.run(inputs, {output}).wait();
      const reference::Bytes result = rt.download<std::byte>(output);
      if (gap < 0) {
        ASSERT_EQ(reference::first_difference(result, expected), std::nullopt) << descriptor.json();
        accepted = result;
      }
      ASSERT_TRUE(result == accepted) << descriptor.json() << " gap " << gap;
    }
  }
}

}  // namespace kiln::test
