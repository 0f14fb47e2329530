#pragma once

#include <deque>
#include <mutex>
#include <optional>

#include "generator/descriptor/free_extents.h"
#include "runtime/core/lru_map.h"
#include "runtime/plans/compile_service.h"

namespace kiln::detail {

/// Decides whether an op's new shape is baked, or runs on a plan with named extents. Thread-safe.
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
