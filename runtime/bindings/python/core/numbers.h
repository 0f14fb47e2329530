// Python's numbers as elements of the commonest dtypes. kiln/_host.py has the rest, and the errors.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

#include <kiln/types.h>
#include <nanobind/nanobind.h>

namespace kiln::python {

inline bool is_number(nanobind::handle object) {
  return PyLong_CheckExact(object.ptr()) || PyFloat_Check(object.ptr());
}

/// For a Python int. bf16 is the first dtype to round one.
inline bool is_exact_in_any_float(nanobind::handle whole) {
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(whole.ptr(), &overflow);
  return overflow == 0 && value >= -256 && value <= 256;
}

template <typename Element>
bool store_element(Element value, void* element) {
  std::memcpy(element, &value, sizeof value);
  return true;
}

/// It rounds as the other path does. False for a value past a 16-bit dtype's range.
inline bool store_float(double value, DType dtype, void* element) {
  const auto single = static_cast<float>(value);
  if (dtype == DType::f32) return store_element(single, element);
  if (dtype == DType::f16 && std::abs(value) <= 65504)
    return PyFloat_Pack2(value, static_cast<char*>(element), 1) == 0;
  if (dtype != DType::bf16 || !std::isfinite(single)) return false;
  const auto bits = std::bit_cast<std::uint32_t>(single);
  return store_element(static_cast<std::uint16_t>((bits + 0x7FFF + (bits >> 16U & 1U)) >> 16U), element);
}

/// False if the number does not fit the dtype, or the dtype is another.
inline bool store_number(nanobind::handle number, DType dtype, void* element) {
  if (PyFloat_Check(number.ptr())) return store_float(PyFloat_AS_DOUBLE(number.ptr()), dtype, element);
  int overflow = 0;
  const std::int64_t whole = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (overflow != 0) return false;
  const auto store_as = [&]<typename Integer>(Integer /*model*/) {
    return std::in_range<Integer>(whole) && store_element(static_cast<Integer>(whole), element);
  };
  switch (dtype) {
    case DType::u8: return store_as(std::uint8_t{});
    case DType::i8: return store_as(std::int8_t{});
    case DType::u16: return store_as(std::uint16_t{});
    case DType::i16: return store_as(std::int16_t{});
    case DType::u32: return store_as(std::uint32_t{});
    case DType::i32: return store_as(std::int32_t{});
    case DType::u64: return store_as(std::uint64_t{});
    case DType::i64: return store_as(std::int64_t{});
    default: return store_float(static_cast<double>(whole), dtype, element);
  }
}

}  // namespace kiln::python
