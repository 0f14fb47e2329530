#include "runtime/cpu/named_executable.h"

#include <string>

#include "generator/descriptor/state.h"
#include "runtime/core/lru_map.h"
#include "runtime/cpu/bind.h"

namespace kiln::cpu {
namespace {

class NamedExecutable final : public detail::Executable {
 public:
  NamedExecutable(std::shared_ptr<Session> session, Descriptor descriptor, bool always_streams)
      : session_(std::move(session)),
        descriptor_(std::move(descriptor)),
        always_streams_(always_streams),
        named_regions_(regions_with_names(state_of(descriptor_).program(), true)),
        fixed_regions_(plan_rounds(regions_with_names(state_of(descriptor_).program(), false),
                                   session_->kernels, session_->pool.size(), always_streams)) {}

  std::size_t workspace_bytes(detail::SizeList sizes) override {
    return state_of(descriptor_).program().workspace_bytes.at({descriptor_.names(), sizes});
  }
  std::size_t launch_count(detail::SizeList sizes) override { return bound(sizes)->launch_count({}); }

  Event launch(List<Tensor> inputs, List<Tensor> outputs, detail::SizeList sizes, const RunOptions& options,
               bool wants_event) override {
    return bound(sizes)->launch(inputs, outputs, {}, options, wants_event);
  }

  std::vector<detail::LaunchContent> contents(const Descriptor& descriptor, detail::SizeList sizes) override {
    return bound(sizes)->contents(descriptor, sizes);
  }

  std::vector<detail::LaunchTime> time(List<Tensor> inputs, List<Tensor> outputs, detail::SizeList sizes,
                                       const Tensor& workspace) override {
    return bound(sizes)->time(inputs, outputs, {}, workspace);
  }

 private:
  std::shared_ptr<detail::Executable> bound(detail::SizeList sizes) {
    const std::string_view key(reinterpret_cast<const char*>(sizes.data()), sizes.size_bytes());
    const std::lock_guard lock(mutex_);
    if (const auto* known = bound_.use(key)) return *known;
    return bound_.insert(key,
                         make_executable(session_, bind_names(named_regions_, {descriptor_.names(), sizes}),
                                         always_streams_, fixed_regions_));
  }

  static constexpr std::size_t most_kept = 64;

  std::shared_ptr<Session> session_;
  Descriptor descriptor_;
  bool always_streams_;
  /// A step of decoding brings a new length, which few of its regions depend on.
  ir::Program named_regions_;
  Rounds fixed_regions_;
  std::mutex mutex_;
  /// By the bytes of the sizes.
  detail::LruMap<std::string, std::shared_ptr<detail::Executable>> bound_{most_kept};
};

}  // namespace

std::unique_ptr<detail::Executable> make_named_executable(std::shared_ptr<Session> session,
                                                          const Descriptor& descriptor, bool always_streams) {
  return std::make_unique<NamedExecutable>(std::move(session), descriptor, always_streams);
}

}  // namespace kiln::cpu
