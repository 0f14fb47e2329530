#include "runtime/bindings/c/boundary.h"

#include <array>
#include <new>

#include "generator/base/encoding.h"

namespace kiln::c {
namespace {

/// Plain data, so that it can be written when memory has run out, and read while the process exits.
struct LastError {
  std::array<char, 4096> message;
  std::int64_t index;
  std::int64_t bound;
};

thread_local LastError last_error;

kiln_status note(kiln_status status, std::string_view message, std::int64_t index = 0,
                 std::int64_t bound = 0) {
  constexpr std::string_view ellipsis = "...";
  std::size_t length = std::min(message.size(), last_error.message.size() - ellipsis.size() - 1);
  const bool is_cut = length < message.size();
  // Never inside a UTF-8 sequence.
  while (is_cut && length > 0 && continues_character(message[length])) --length;
  char* end = std::copy_n(message.data(), length, last_error.message.data());
  *std::copy_n(ellipsis.data(), is_cut ? ellipsis.size() : 0, end) = '\0';
  last_error.index = index;
  last_error.bound = bound;
  return status;
}

kiln_status status_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument: return KILN_ERROR_INVALID_ARGUMENT;
    case ErrorCode::unsupported: return KILN_ERROR_UNSUPPORTED;
    case ErrorCode::index_out_of_range: return KILN_ERROR_INDEX_OUT_OF_RANGE;
    case ErrorCode::device_not_found: return KILN_ERROR_DEVICE_NOT_FOUND;
    case ErrorCode::device: return KILN_ERROR_DEVICE;
    case ErrorCode::io: return KILN_ERROR_IO;
    case ErrorCode::not_cached: return KILN_ERROR_NOT_CACHED;
    case ErrorCode::cancelled: return KILN_ERROR_CANCELLED;
    case ErrorCode::ok:
    case ErrorCode::internal: break;
  }
  return KILN_ERROR_INTERNAL;
}

}  // namespace

kiln_status note_failure() noexcept {
  try {
    throw;
  } catch (const IndexError& error) {
    return note(KILN_ERROR_INDEX_OUT_OF_RANGE, error.what(), error.index(), error.bound());
  } catch (const Error& error) {
    return note(status_of(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return note(KILN_ERROR_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return note(KILN_ERROR_INTERNAL, error.what());
  } catch (...) {
    return note(KILN_ERROR_INTERNAL, "an exception of an unknown kind");
  }
}

void refuse_null(const char* name) {
  refuse("{} is NULL", name);
}

void refuse_null(const char* name, std::size_t index) {
  refuse("{}[{}] is NULL", name, index);
}

void check_room(const char* name, std::size_t count, std::size_t needed) {
  if (count != needed) refuse("{} must have room for exactly {}, not {}", name, needed, count);
}

void check_struct_size(std::size_t given, std::size_t first_size, const char* name) {
  constexpr std::size_t largest = 1024;
  if (given < first_size || given > largest)
    refuse("{}->struct_size is {}; set it to the struct's sizeof", name, given);
}

}  // namespace kiln::c

const char* kiln_version() {
  return kiln::version();
}

const char* kiln_status_name(kiln_status status) {
  constexpr std::array names{
      "ok", "invalid_argument", "unsupported", "index_out_of_range", "device_not_found", "device",
      "io", "internal",         "not_cached",  "cancelled",          "out_of_memory"};
  return status >= 0 && status < std::ssize(names) ? names[status] : "unknown";
}

const char* kiln_last_error() {
  return kiln::c::last_error.message.data();
}

int64_t kiln_last_error_index() {
  return kiln::c::last_error.index;
}

int64_t kiln_last_error_bound() {
  return kiln::c::last_error.bound;
}
