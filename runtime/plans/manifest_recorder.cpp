#include "runtime/plans/manifest_recorder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <thread>

#include <fmt/format.h>

namespace kiln::detail {
namespace {

std::string last_system_error() {
  return std::generic_category().message(errno);
}

bool starts_like_json_lines(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  return first == std::string_view::npos || text[first] == '{' || text[first] == '/';
}

}  // namespace

ManifestRecorder::ManifestRecorder(const RuntimeOptions& options)
    : file_(options.record.empty() ? "" : std::filesystem::absolute(options.record)),
      on_warning_(options.on_warning) {}

ManifestRecorder::~ManifestRecorder() {
  if (file_handle_ >= 0) close(file_handle_);
}

void ManifestRecorder::record(const Descriptor& descriptor) {
  if (file_.empty()) return;
  const std::lock_guard lock(mutex_);
  if (has_failed_ || known_.contains(std::hash<std::string>()(descriptor.json()))) return;
  const std::string trouble = append(descriptor.json());
  has_failed_ = !trouble.empty();
  if (has_failed_) on_warning_(fmt::format("cannot record ops in {}: {}", file_.string(), trouble));
}

std::string ManifestRecorder::append(const std::string& line) {
  if (file_handle_ < 0)
    file_handle_ = open(file_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0666);
  if (file_handle_ < 0) return last_system_error();
  // The lock only keeps out repeated lines, which do no harm, so it is not worth a long wait.
  for (int tries = 0; tries < 50 && flock(file_handle_, LOCK_EX | LOCK_NB) != 0; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  std::string trouble = read_new_lines();
  if (trouble.empty() && known_.insert(std::hash<std::string>()(line)).second && line != open_line_) {
    const std::string text = (open_line_.empty() ? "" : "\n") + line + "\n";
    errno = ENOSPC;
    if (write(file_handle_, text.data(), text.size()) != std::ssize(text)) trouble = last_system_error();
  }
  flock(file_handle_, LOCK_UN);
  return trouble;
}

std::string ManifestRecorder::read_new_lines() {
  std::error_code error;
  if (!std::filesystem::is_regular_file(file_, error)) return "";
  std::array<char, 4096> chunk{};
  for (ssize_t count = 0; (count = pread(file_handle_, chunk.data(), chunk.size(), bytes_read_)) > 0;) {
    const std::string_view text(chunk.data(), count);
    if (bytes_read_ == 0 && !starts_like_json_lines(text)) return "it holds something other than JSON Lines";
    bytes_read_ += count;
    for (const char letter : text) {
      if (letter == '\n') {
        known_.insert(std::hash<std::string>()(open_line_));
        open_line_.clear();
      } else if (letter != '\r') {
        open_line_ += letter;
      }
    }
  }
  return "";
}

}  // namespace kiln::detail
