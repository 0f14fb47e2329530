#include <kiln/event.h>

#include <algorithm>
#include <utility>

#include "runtime/core/completion.h"

namespace kiln {

Event::Event(const Event& other) noexcept : completion_(other.completion_) {
  if (completion_ != nullptr) ++completion_->references;
}

Event::Event(Event&& other) noexcept : completion_(std::exchange(other.completion_, nullptr)) {}

Event& Event::operator=(Event other) noexcept {
  std::swap(completion_, other.completion_);
  return *this;
}

void Event::release() noexcept {
  if (--completion_->references == 0) completion_->recycle();
}

void Event::wait() const {
  if (completion_ != nullptr) completion_->wait();
}

bool Event::done() const {
  return completion_ == nullptr || completion_->done();
}

cl_event Event::native() const& noexcept {
  if (completion_ == nullptr) return nullptr;
  completion_->flush();
  return completion_->native();
}

void EventList::assign(const Event* events, std::size_t count) {
  if (count > few_.size()) return many_.assign(events, events + count);
  std::copy_n(events, count, few_.begin());
  few_count_ = count;
}

}  // namespace kiln
