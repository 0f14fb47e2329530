#pragma once

#include <deque>
#include <mutex>
#include <optional>

#include "generator/descriptor/free_extents.h"
#include "runtime/core/lru_map.h"
#include "runtime/plans/compile_service.h"

namespace kiln::detail {

/// Decides whether an op's new shape is baked, or runs on a *form*, a plan with named extents. Calls are one
/// *family* if they differ only in the extents of their inputs, and of lists such as a reshape's `shape`.
/// Thread-safe. A new shape takes the first of these:
///
/// 1. A form that the family already uses.
/// 2. Its own baked plan, from memory, the cache or a bundle.
/// 3. A form, with whichever names, that this runtime has compiled or that is in the cache or a bundle. A
///    remote cannot be searched for one.
/// 4. A baked plan from the remote or the compiler, for the family's first two misses.
/// 5. The remote's baked plan, or else a new form. Another follows when a further extent starts to vary, for
///    each pattern of broadcast 1s, and for other attributes. After 12, the family is baked again.
class FormFinder {
 public:
  FormFinder(Backend& backend, CompileService& service, PlanMemo& plans,
             std::function<void(std::string_view)> on_warning)
      : backend_(backend), service_(service), plans_(plans), on_warning_(std::move(on_warning)) {}

  /// A plan with names that covers `baked`, or nothing to bake it. It compiles one only for a family that
  /// keeps missing. `shape` is its own.
  std::optional<Plan> find(const ShapeNumbers& shape, const Descriptor& baked);
  /// Takes note of a descriptor that the caller has had compiled, if it has names.
  void offer(const Descriptor& descriptor);

 private:
  /// The shapes of one op.
  struct Family {
    /// The latest, oldest first. Never empty.
    std::vector<ShapeNumbers> history;
    /// For each input extent.
    std::vector<bool> varies;
    /// The first misses.
    std::vector<ShapeNumbers> baked;
    std::vector<Plan> forms;
    std::size_t form_compiles = 0;
  };

  /// Takes note of the shape, and returns the family's forms.
  std::vector<Plan> meet(const ShapeNumbers& shape);
  /// One that was offered or is stored, with as few names as possible.
  std::optional<Plan> load(const Descriptor& baked);
  std::optional<Plan> compile(const ShapeNumbers& shape, const Descriptor& baked);
  /// Puts the baked plan in memory if a remote has it ready.
  bool fetch(const Descriptor& baked);
  /// Warns once of an op that keeps being baked.
  void count_bake(const Descriptor& baked);
  /// Needs the mutex.
  Family& family_of(const ShapeNumbers& shape);

  Backend& backend_;
  CompileService& service_;
  PlanMemo& plans_;
  const std::function<void(std::string_view)> on_warning_;
  std::mutex mutex_;
  LruMap<std::size_t, Family> families_{1024};
  std::deque<Descriptor> offered_;
  /// By a hash of the text without its digits, so that varying strides count together too.
  LruMap<std::size_t, std::size_t> bakes_{1024};
};

}  // namespace kiln::detail
