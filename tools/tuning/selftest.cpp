// `kiln selftest`.
#include "generator/base/fail.h"
#include "runtime/core/settings.h"
#include "tools/common/messages.h"
#include "tools/common/program.h"
#include "tools/tuning/commands.h"
#include "tools/tuning/device_cases.h"
#include "tools/tuning/sized_ops.h"
#include "tools/tuning/supervised_work.h"
#include "tools/tuning/trial.h"

namespace kiln::tools {
namespace {

/// A risk's step is a list of the numbers of cases.
class Selftest final : SupervisedWork {
 public:
  Selftest(const CommonArguments& common, const SelftestArguments& arguments)
      : common_(common), arguments_(arguments), options_(detail::resolved(common.runtime)) {
    arguments.manifests.empty() ? add_built_in_cases() : add_users_ops();
    keep_chosen();
  }

  int run() {
    supervise(options_, "test", arguments_.timeout);
    return report();
  }

 private:
  struct Check {
    SkeletonCase path;
    Sizes sizes;
    bool is_suspect = false;
    std::optional<std::string> fault = {};  ///< Empty if it passed.
  };

  void add_built_in_cases() {
    if (!arguments_.dims.empty()) refuse("--dim needs a manifest or a model");
    for (const std::vector<SkeletonCase>& cases : {skeleton_cases(), device_cases()}) {
      for (const SkeletonCase& path : cases) {
        Sizes sizes;
        for (const std::string& name : path.descriptor.names()) sizes[name] = 130 - 7 * std::ssize(sizes);
        checks_.push_back({path, sizes});
      }
    }
  }

  void add_users_ops() {
    for (const SizedOp& op : read_sized_ops(arguments_.manifests, arguments_.dims, OpenNames::all)) {
      if (!op.descriptor) refuse("{}: {}", op.place, op.error);
      checks_.push_back({{op.place, "", "", "", *op.descriptor}, op.sizes});
    }
  }

  void keep_chosen() {
    const auto matches = [](const Check& check, const std::string& text) {
      return check.path.name.find(text) != std::string::npos;
    };
    for (const std::string& text : arguments_.cases) {
      if (std::ranges::none_of(checks_, [&](const Check& check) { return matches(check, text); }))
        refuse("no case has \"{}\" in its name", text);
    }
    if (arguments_.cases.empty()) return;
    std::erase_if(checks_, [&](const Check& check) {
      return std::ranges::none_of(arguments_.cases,
                                  [&](const std::string& text) { return matches(check, text); });
    });
  }

  std::vector<std::size_t> next_batch() const {
    constexpr std::size_t most = 12;
    std::vector<std::size_t> batch;
    for (std::size_t i = 0; i < checks_.size() && batch.size() < most; ++i) {
      if (checks_[i].fault) continue;
      if (checks_[i].is_suspect) return {i};
      batch.push_back(i);
    }
    return batch;
  }

  bool is_done() const override { return next_batch().empty(); }

  // These four run in the child.

  void work(Workshop& workshop, const Watcher& watcher) override {
    for (std::vector<std::size_t> batch; !(batch = next_batch()).empty();) {
      std::vector<StoredProduct> products;
      watcher.risk(batch, [&] { products = build(workshop, batch); });
      for (std::size_t i = 0; i < batch.size(); ++i) {
        watcher.tell({{"start", batch[i]}});
        const std::string& fault =
            checks_[batch[i]].fault.emplace(fault_of(workshop, watcher, batch[i], products[i]));
        watcher.tell({{"check", batch[i]}, {"fault", fault}});
      }
    }
  }

  std::vector<StoredProduct> build(Workshop& workshop, const std::vector<std::size_t>& batch) const {
    std::vector<Order> orders;
    for (const std::size_t i : batch) {
      const SkeletonCase& path = checks_[i].path;
      Order& order = orders.emplace_back(Order{path.descriptor, {parse_schedule(path.wish)}});
      if (!path.target.empty())
        order.tuning.target = within_limits(find_target(path.target), workshop.target());
    }
    if (arguments_.manifests.empty()) return workshop.store_and_load(orders);
    // The user's ops come as the application would get them, from the cache and the bundles if they are
    // there.
    std::vector<StoredProduct> products;
    for (const Product& product :
         compile_together(Runtime(workshop.runtime().native_queue(), options_), orders))
      products.push_back({product, product});
    return products;
  }

  std::string fault_of(Workshop& workshop, const Watcher& watcher, std::size_t number,
                       const StoredProduct& product) const {
    if (!product.compiled.plan || !product.loaded.plan) return product.loaded.error;
    const Check& check = checks_[number];
    std::vector<Sizes> all = awkward_sizes(check.path.descriptor, check.sizes);
    all.push_back(check.sizes);
    for (const Sizes& sizes : all) {
      const std::string fault = fault_at(sizes, workshop, watcher, number, product);
      if (!fault.empty()) return sizes.empty() ? fault : fault + ", at " + sizes_text(sizes);
    }
    return "";
  }

  std::string fault_at(const Sizes& sizes, Workshop& workshop, const Watcher& watcher, std::size_t number,
                       const StoredProduct& product) const {
    const Json step = Json::array({number});
    try {
      const Descriptor sized = checks_[number].path.descriptor.bind(sizes);
      Trial trial(workshop.runtime(), sized);
      for (const std::uint64_t seed : {0, 1}) {
        Sample sample(workshop.cpu(), sized, seed);
        for (const bool is_aligned : {true, false}) {
          const auto fault_with = [&](const Product& kernel) {
            const Outcome* outcome = nullptr;
            watcher.risk(step, [&] {
              trial.load(sample, is_aligned);
              outcome = &trial.run(kernel.plan.value());
            });
            const std::optional<std::string> fault = sample.fault_in(*outcome);
            if (fault && outcome->wrote_outside) watcher.give_up(step, *fault);
            return fault ? *fault + (is_aligned ? "" : ", off alignment") : "";
          };
          if (std::string fault = fault_with(product.compiled); !fault.empty()) return fault;
          if (!arguments_.manifests.empty()) continue;
          if (const std::string fault = fault_with(product.loaded); !fault.empty())
            return fault + ", from its stored binary";
        }
      }
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  }

  void hear(const Json& message) override {
    if (message.contains("start")) current_ = message["start"];
    if (message.contains("check")) finish(message["check"], message["fault"]);
  }

  bool blame(const Death& death) override {
    if (death.step.is_null() && !current_) return false;
    if (death.step.size() > 1) {
      for (const std::size_t i : death.step) checks_[i].is_suspect = true;
    } else {
      finish(death.step.is_null() ? current_.value() : death.step[0].get<std::size_t>(), death.reason);
    }
    return true;
  }

  void finish(std::size_t number, const std::string& fault) {
    current_.reset();
    checks_[number].fault = fault;
    if (!fault.empty()) complain(checks_[number].path.name, fault);
  }

  int report() const {
    Json cases = Json::array();
    std::vector<std::string> failed;
    for (const auto& [path, sizes, is_suspect, fault] : checks_) {
      cases.push_back({{"name", path.name}, {"passed", fault == ""}});
      if (fault == "") continue;
      failed.push_back(path.name);
      cases.back().update({{"error", fault.value_or("")},
                           {"descriptor", Json::parse(path.descriptor.json())},
                           {"target", path.target},
                           {"schedule", path.wish}});
    }
    const std::size_t passed = checks_.size() - failed.size();
    if (common_.json) {
      print_json({{"device", device().name},
                  {"driver", device().driver},
                  {"passed", passed},
                  {"failed", failed},
                  {"cases", cases}});
    } else {
      fmt::print("{} of {} cases agree with the CPU back end on {} (driver {})\n", passed, checks_.size(),
                 device().name, device().driver);
      if (!failed.empty()) fmt::print("failed: {}\n", fmt::join(failed, ", "));
    }
    return failed.empty() ? 0 : exit_failed;
  }

  const CommonArguments& common_;
  const SelftestArguments& arguments_;
  const RuntimeOptions options_;
  std::vector<Check> checks_;
  std::optional<std::size_t> current_;
};

}  // namespace

int selftest(const CommonArguments& common, const SelftestArguments& arguments) {
  return Selftest(common, arguments).run();
}

}  // namespace kiln::tools
