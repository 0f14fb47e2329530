#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "runtime/core/lru_map.h"
#include "runtime/plans/form_finder.h"

namespace kiln::detail {

/// Gives each shape of a self-compiling op its plan. A *variant* has a plan with the shape baked in, and a
/// *dynamic* shape runs on a plan with names. Hot dynamic shapes get variants in the background. Thread-safe.
class Tiers {
 public:
  /// Takes resolved options.
  Tiers(Backend& backend, CompileService& service, PlanMemo& plans, const RuntimeOptions& options);

  struct Types {
    std::vector<TensorType> inputs;
    std::vector<TensorType> outputs;
  };
  struct Choice {
    Plan plan;
    /// The shape's own; null if they are the plan's.
    std::shared_ptr<const Types> types = {};
  };

  /// Neither takes names. The second makes a descriptor only for a new shape.
  Choice choose(const Descriptor& baked);
  Choice choose(const Op& op, const std::vector<TensorType>& inputs);
  void offer(const Descriptor& descriptor) { forms_.offer(descriptor); }

  /// The calls that make a dynamic shape hot, at first. They double, up to 8,192, whenever a shape turns hot
  /// that was new since its family's last hot one. So a decoder, which calls each length once a layer and
  /// never again, causes only a few compiles.
  static constexpr std::uint64_t hot_calls = 128;
  /// A shape that turns hot beyond these must displace an idle variant of its own family.
  static constexpr std::size_t variants_a_family = 32;

  struct Load {
    std::size_t variants = 0;
    std::size_t variant_bytes = 0;
    std::size_t dynamic_shapes = 0;
  };
  Load load();

 private:
  /// Times are counts of calls.
  struct Shape {
    Choice choice;
    std::size_t family = 0;
    std::size_t bytes = 0;
    std::uint64_t last_call = 0;
    // These are for dynamic shapes.
    std::uint64_t heating_since = 0;
    std::uint64_t calls = 0;
    bool has_asked = false;
    std::size_t variant_bytes = 0;  ///< Known once one has been made.

    void cool(std::uint64_t now) {
      heating_since = now;
      calls = 0;
      has_asked = false;
    }
  };
  struct Tier {
    LruMap<std::string, Shape> shapes;  ///< By the text of their calls.
    std::size_t bytes = 0;
  };
  /// How readily a family's dynamic shapes count as hot.
  struct Pace {
    std::uint64_t calls = hot_calls;
    std::uint64_t last_asked = 0;
  };
  /// A variant that is being compiled in the background.
  struct Order {
    std::string text;
    std::size_t family;
    Choice dynamic;
    /// Not valid until the service has it.
    std::shared_future<Plan> plan = {};
  };

  /// `text` spells the call, and is only a key.
  std::optional<Choice> recall(std::string_view text);
  Choice meet(std::string_view text, const Descriptor& baked);
  void place_order(std::list<Order>::iterator order);

  // These need the mutex.
  void insert(std::string_view text, Shape shape);
  void evict(Tier& tier, std::string_view text);
  bool has_turned_hot(Shape& dynamic);
  /// How many variants must go to make room, if that many lay idle while the shape grew hot. So busy ones do
  /// not displace each other.
  std::optional<std::size_t> victims_for(const Shape& dynamic, std::size_t new_variants) const;
  bool make_room_in_family(const Shape& dynamic);
  void swap_in_finished();
  void swap_in(const std::string& text, const Plan& plan);

  Backend& backend_;
  CompileService& service_;
  PlanMemo& plans_;
  FormFinder forms_;
  /// Whether shapes may run on forms. The CPU back end does that only while it records a manifest.
  const bool frees_extents_;
  const bool may_compile_;
  const std::size_t max_variants_;
  const std::uint64_t max_variant_bytes_;

  std::mutex mutex_;
  std::uint64_t now_ = 0;
  Tier variants_;
  Tier dynamic_;
  LruMap<std::size_t, Pace> paces_{1024};
  std::list<Order> orders_;
};

}  // namespace kiln::detail
