#include "runtime/caching/binary_container.h"

#include <charconv>

#include "generator/base/fail.h"

namespace kiln::detail {
namespace {

constexpr std::string_view container_mark = "kiln programs 1\n";

[[noreturn]] void refuse_container() {
  fail(ErrorCode::io, "a container of binaries is damaged");
}

/// Takes a line that holds a number above 0, and no larger than the count of bytes after it.
std::size_t take_count(std::string_view& bytes) {
  const std::size_t length = bytes.find('\n');
  if (length == std::string_view::npos) refuse_container();
  std::size_t count = 0;
  const char* const end = std::from_chars(bytes.data(), bytes.data() + length, count).ptr;
  if (end != bytes.data() + length || count == 0 || count >= bytes.size() - length) refuse_container();
  bytes.remove_prefix(length + 1);
  return count;
}

}  // namespace

std::string join_binaries(std::vector<std::string> binaries) {
  if (binaries.size() == 1) return std::move(binaries[0]);
  std::string bytes = fmt::format("{}{}\n", container_mark, binaries.size());
  for (const std::string& binary : binaries) bytes.append(fmt::format("{}\n", binary.size())).append(binary);
  return bytes;
}

std::vector<std::string_view> split_binaries(std::string_view bytes) {
  if (!bytes.starts_with(container_mark)) return {bytes};
  bytes.remove_prefix(container_mark.size());
  std::vector<std::string_view> binaries;
  for (const std::size_t count = take_count(bytes); binaries.size() < count;) {
    const std::size_t size = take_count(bytes);
    binaries.push_back(bytes.substr(0, size));
    bytes.remove_prefix(size);
  }
  if (!bytes.empty()) refuse_container();
  return binaries;
}

}  // namespace kiln::detail
