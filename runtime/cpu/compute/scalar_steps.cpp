#include "runtime/cpu/compute/scalar_steps.h"

#include <cmath>
#include <limits>

#include "generator/base/dtype.h"
#include "generator/ir/requantize.h"
#include "runtime/cpu/compute/sheet.h"
#include "runtime/cpu/job.h"

namespace kiln::cpu::scalar {
namespace {

template <typename Make>
void write_each(const Step& step, const Frame& frame, Make make) {
  const Sheet result = sheet_of(step.result, frame);
  each_element(step, frame, [=](std::ptrdiff_t r, std::ptrdiff_t i) { store(result.at(r, i), make(r, i)); });
}

template <typename To, typename From>
To converted(From value) {
  if constexpr (std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if ((std::is_signed_v<To> || value >= 0) && std::abs(value) < static_cast<From>(Limits::max())) [[likely]]
      return static_cast<To>(value);
    return std::isnan(value) ? 0 : value < 0 ? Limits::lowest() : Limits::max();
  }
  return static_cast<To>(value);
}

template <typename From, typename To>
void run_cast(const Step& step, const Frame& frame) {
  const Sheet source = sheet_of(step.operands[0], frame);
  write_each(step, frame, [=](auto r, auto i) { return converted<To>(source.get<From>(r, i)); });
}

template <typename Index>
void run_add_scaled(const Step& step, const Frame& frame) {
  const Sheet index = sheet_of(step.operands[0], frame);
  const Sheet so_far = distances_of(step.operands[1], frame);
  write_each(step, frame, [=, scale = static_cast<std::uint64_t>(step.number)](auto r, auto i) {
    return std::uint64_t{index.get<Index>(r, i)} * scale + so_far.get<std::uint64_t>(r, i);
  });
}

template <typename Word>
void run_position(const Step& step, const Frame& frame) {
  const Place place = step.operands[0];
  const auto start = reinterpret_cast<std::intptr_t>(frame.bases[place.base]);
  const Sheet distances = distances_of(step.operands[1], frame);
  write_each(step, frame, [=](auto r, auto i) {
    return static_cast<Word>(start + r * place.stride + i * place.step + distances.get<std::int64_t>(r, i));
  });
}

/// An integer, extended to 64 bits.
std::uint64_t integer_at(const Place& place, const Frame& frame, std::ptrdiff_t r, std::ptrdiff_t i) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, sheet_of(place, frame).at(r, i), size_of(place.type));
  return is_signed_integer(place.type) ? std::get<std::int64_t>(from_bits(place.type, bits)) : bits;
}

}  // namespace

void constant(const Step& step, const Frame& frame) {
  store(sheet_of(step.result, frame).start, step.number);
}

Microkernel cast(DType from, DType to) {
  if (from == DType::f32)
    return to == DType::i64 ? run_cast<float, std::int64_t> : run_cast<float, std::uint64_t>;
  if (from == DType::f64) return run_cast<double, float>;
  return from == DType::i64 ? run_cast<std::int64_t, float> : run_cast<std::uint64_t, float>;
}

void requantize(const Step& step, const Frame& frame) {
  const Sheet source = sheet_of(step.operands[0], frame);
  const DType type = step.result.type;
  with_word(size_of(type), [&]<typename Word>(Word) {
    write_each(step, frame, [&](auto r, auto i) {
      return static_cast<Word>(
          ir::requantize(type, step.requantizer->requantization, source.get<Word>(r, i)));
    });
  });
}

void report(const Step& step, const Frame& frame) {
  const Sheet in_range = sheet_of(step.operands[0], frame);
  each_element(step, frame, [&](std::ptrdiff_t r, std::ptrdiff_t i) {
    if (in_range.get<Byte>(r, i) != 0 || frame.call->has_fault.exchange(true)) [[likely]]
      return;
    frame.call->fault = {0, is_signed_integer(step.operands[1].type) ? 1U : 0U,
                         integer_at(step.operands[1], frame, r, i),
                         integer_at(step.operands[2], frame, r, i)};
  });
}

Microkernel add_scaled(DType index) {
  return with_word(size_of(index), []<typename Word>(Word) -> Microkernel { return run_add_scaled<Word>; });
}

Microkernel position(DType type) {
  return with_word(size_of(type), []<typename Word>(Word) -> Microkernel { return run_position<Word>; });
}

}  // namespace kiln::cpu::scalar
