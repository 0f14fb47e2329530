#include "tools/common/json_lines.h"

#include <unistd.h>

#include <array>

#include <nlohmann/json.hpp>

#include "tools/common/write_all.h"

namespace kiln::tools {

bool write_json_line(int file, const Json& message) {
  return write_all(file, message.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n") == 0;
}

bool JsonLineReader::read_more(int file) {
  std::array<char, 4096> chunk{};
  const ssize_t count = read(file, chunk.data(), chunk.size());
  if (count > 0) unread_.append(chunk.data(), count);
  return count > 0 || (count < 0 && errno == EINTR);
}

std::optional<Json> JsonLineReader::take() {
  const std::size_t end = unread_.find('\n');
  if (end == std::string::npos) return std::nullopt;
  Json message = Json::parse(unread_.substr(0, end));
  unread_.erase(0, end + 1);
  return message;
}

}  // namespace kiln::tools
