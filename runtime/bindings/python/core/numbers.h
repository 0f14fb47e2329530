// Python's numbers as elements of the commonest dtypes. kiln/_host.py has the rest, and the errors.
#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#include <kiln/types.h>
#include <nanobind/nanobind.h>

namespace kiln::python {

inline bool is_number(nanobind::handle object) {
  return PyLong_CheckExact(object.ptr()) || PyFloat_Check(object.ptr());
}

/// False if the number does not fit the dtype, or the dtype is another.
inline bool store_number(nanobind::handle number, DType dtype, void* element) {
  const auto store = [element](auto value) {
    std::memcpy(element, &value, sizeof value);
    return true;
  };
  if (PyFloat_Check(number.ptr()))
    return dtype == DType::f32 && store(static_cast<float>(PyFloat_AS_DOUBLE(number.ptr())));
  int overflow = 0;
  const std::int64_t whole = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (overflow != 0) return false;
  const auto store_as = [&]<typename Integer>(Integer /*model*/) {
    return std::in_range<Integer>(whole) && store(static_cast<Integer>(whole));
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
    // It rounds twice, as NumPy does on the other path.
    case DType::f32: return store(static_cast<float>(static_cast<double>(whole)));
    default: return false;
  }
}

}  // namespace kiln::python
