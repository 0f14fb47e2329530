#include "runtime/cpu/named_executable.h"

#include <algorithm>
#include <list>

#include "generator/descriptor/state.h"

namespace kiln::cpu {
namespace {

class NamedExecutable final : public detail::Executable {
 public:
  NamedExecutable(std::shared_ptr<Session> session, Descriptor descriptor, bool always_streams)
      : session_(std::move(session)), descriptor_(std::move(descriptor)), always_streams_(always_streams) {}

  std::size_t workspace_bytes(detail::SizeList sizes) override { return baked(sizes)->workspace_bytes({}); }
  std::size_t launch_count(detail::SizeList sizes) override { return baked(sizes)->launch_count({}); }

  Event launch(List<Tensor> inputs, List<Tensor> outputs, detail::SizeList sizes, const RunOptions& options,
               bool wants_event) override {
    return baked(sizes)->launch(inputs, outputs, {}, options, wants_event);
  }

 private:
  struct Variant {
    std::vector<std::int64_t> sizes;
    std::shared_ptr<detail::Executable> executable;
  };

  std::shared_ptr<detail::Executable> baked(detail::SizeList sizes) {
    constexpr std::size_t most_variants = 8;
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(
        variants_, [&](const Variant& variant) { return std::ranges::equal(variant.sizes, sizes); });
    if (found != variants_.end()) {
      variants_.splice(variants_.begin(), variants_, found);
      return found->executable;
    }
    Sizes by_name;
    for (std::size_t i = 0; i < sizes.size(); ++i) by_name[descriptor_.names()[i]] = sizes[i];
    variants_.push_front(
        {{sizes.begin(), sizes.end()},
         make_executable(session_, state_of(descriptor_.bind(by_name)).program(), always_streams_)});
    if (variants_.size() > most_variants) variants_.pop_back();
    return variants_.front().executable;
  }

  std::shared_ptr<Session> session_;
  Descriptor descriptor_;
  bool always_streams_;
  std::mutex mutex_;
  std::list<Variant> variants_;  ///< The last used comes first.
};

}  // namespace

std::unique_ptr<detail::Executable> make_named_executable(std::shared_ptr<Session> session,
                                                          const Descriptor& descriptor, bool always_streams) {
  return std::make_unique<NamedExecutable>(std::move(session), descriptor, always_streams);
}

}  // namespace kiln::cpu
