// What every function of the C API does: check its pointers, and turn exceptions into statuses.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <kiln/kiln_c.h>

#include "generator/base/fail.h"

namespace kiln::c {

/// Stores the current exception as the thread's last error.
kiln_status note_failure() noexcept;

template <typename Action>
kiln_status guarded(Action&& action) noexcept {
  try {
    std::forward<Action>(action)();
    return KILN_OK;
  } catch (...) {
    return note_failure();
  }
}

[[noreturn]] void refuse_null(const char* name);
[[noreturn]] void refuse_null(const char* name, std::size_t index);

/// Here and below, `name` is the parameter's name, for messages.
template <typename Object>
Object& required(Object* pointer, const char* name) {
  if (pointer == nullptr) refuse_null(name);
  return *pointer;
}

template <typename Item>
std::span<Item> array_of(Item* items, std::size_t count, const char* name) {
  if (items == nullptr && count > 0) refuse_null(name);
  // So large a count is a negative number, such as the -1 of a call that failed.
  // NOLINTNEXTLINE(bugprone-sizeof-expression): the items may be handles.
  if (count > PTRDIFF_MAX / sizeof(Item)) refuse("{} cannot have a length of {}", name, count);
  return {items, count};
}

inline std::string_view text_of(const char* text, std::size_t bytes, const char* name) {
  return {array_of(text, bytes, name).data(), bytes};
}

/// Copies the value of each handle to the end of `values`.
template <typename Values, typename Handle>
void append_values(Values& values, Handle* const* handles, std::size_t count, const char* name) {
  for (Handle* const& handle : array_of(handles, count, name)) {
    if (handle == nullptr) refuse_null(name, &handle - handles);
    values.push_back(handle->value);
  }
}

template <typename Handle>
auto values_of(Handle* const* handles, std::size_t count, const char* name) {
  std::vector<std::remove_const_t<decltype(Handle::value)>> values;
  append_values(values, handles, count, name);
  return values;
}

/// Refuses an array for results that has another length than `needed`.
void check_room(const char* name, std::size_t count, std::size_t needed);

template <typename Handle, typename Value>
std::unique_ptr<Handle> new_handle(Value&& value) {
  return std::unique_ptr<Handle>(new Handle{std::forward<Value>(value)});
}

/// Gives the caller a handle for each value that `make` returns, or on failure nothing but nulls.
template <typename Handle, typename Make>
kiln_status give_all(Handle** results, std::size_t count, const char* name, Make make) noexcept {
  std::span<Handle*> slots;
  std::vector<std::unique_ptr<Handle>> handles;
  const kiln_status status = guarded([&] {
    slots = array_of(results, count, name);
    auto values = make();
    check_room(name, count, values.size());
    for (auto& value : values) handles.push_back(new_handle<Handle>(std::move(value)));
  });
  // The array is written only now, since the caller's inputs may lie in it too.
  for (std::size_t i = 0; i < slots.size(); ++i)
    slots[i] = status == KILN_OK ? handles[i].release() : nullptr;
  return status;
}

/// The same for one value.
template <typename Handle, typename Make>
kiln_status give(Handle** result, const char* name, Make make) noexcept {
  if (result != nullptr) *result = nullptr;
  return guarded([&] {
    Handle*& slot = required(result, name);
    slot = new_handle<Handle>(make()).release();
  });
}

/// Refuses a `struct_size` that no version of the struct has.
void check_struct_size(std::size_t given, std::size_t first_size, const char* name);

/// Reads a struct of the caller's, which may be null or come from another version's header. For a struct
/// that has gained members, pass the size of its first version.
template <typename Struct, std::size_t first_size = sizeof(Struct)>
Struct read_struct(const Struct* given, const char* name) {
  if (given == nullptr) return {};
  check_struct_size(given->struct_size, first_size, name);
  const std::size_t known = std::min(given->struct_size, sizeof(Struct));
  const auto* bytes = reinterpret_cast<const unsigned char*>(given);
  if (std::any_of(bytes + known, bytes + given->struct_size, [](auto byte) { return byte != 0; }))
    fail(ErrorCode::unsupported, "{} sets a member that Kiln {} does not know", name, KILN_VERSION);
  if (known == sizeof(Struct)) return *given;
  Struct result{};
  std::memcpy(&result, given, known);
  return result;
}

}  // namespace kiln::c
