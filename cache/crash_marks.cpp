#include "cache/crash_marks.h"

#include <array>

namespace kiln::cache {
namespace {

constexpr std::int64_t slot_bytes = 32;
constexpr std::int64_t slots_bytes = 128 * slot_bytes;

constexpr std::array<char, slot_bytes> zeros{};
constexpr std::string_view empty_slot{zeros.data(), zeros.size()};

/// The marks that this process holds. It has no lock, as a signal handler reads it.
std::array<std::atomic<const CrashMarks*>, 64> held_marks;

}  // namespace

CrashMarks::CrashMarks(const std::filesystem::path& file, std::string blob_key)
    : file_(file), key_(std::move(blob_key)) {
  key_.resize(slot_bytes, '-');
}

CrashMarks::~CrashMarks() {
  if (own_) file_.write(*own_, empty_slot);
  if (listed_at_ != nullptr) *listed_at_ = nullptr;
}

void CrashMarks::withdraw_all() noexcept {
  for (const CrashMarks* marks : held_marks) {
    if (marks != nullptr && marks->own_) marks->file_.write(*marks->own_, empty_slot);
  }
}

bool CrashMarks::has_crashed() const {
  return find_dead(false);
}

void CrashMarks::pardon() const {
  find_dead(true);
}

bool CrashMarks::find_dead(bool erases) const {
  const std::string slots = file_.read(0, slots_bytes);
  bool found = false;
  for (std::int64_t at = 0; at < slots_bytes; at += slot_bytes) {
    if (at == own_ || slots.compare(at, slot_bytes, key_) != 0 || !file_.try_lock(at, slot_bytes, true))
      continue;
    // Its owner may have finished since the first read.
    if (file_.read(at, slot_bytes) == key_) {
      found = true;
      if (erases) file_.write(at, empty_slot);
    }
    file_.unlock(at, slot_bytes);
  }
  return found;
}

void CrashMarks::mark() {
  if (!file_.is_open()) return;
  const std::string slots = file_.read(0, slots_bytes);
  // If no slot is empty, an old mark has to go.
  for (const bool must_be_empty : {true, false}) {
    for (std::int64_t at = 0; at < slots_bytes; at += slot_bytes) {
      if ((must_be_empty && slots.compare(at, slot_bytes, empty_slot) != 0) ||
          !file_.try_lock(at, slot_bytes))
        continue;
      own_ = at;
      for (std::atomic<const CrashMarks*>& place : held_marks) {
        if (const CrashMarks* none = nullptr;
            listed_at_ == nullptr && place.compare_exchange_strong(none, this))
          listed_at_ = &place;
      }
      file_.write(at, key_);
      return;
    }
  }
}

}  // namespace kiln::cache
