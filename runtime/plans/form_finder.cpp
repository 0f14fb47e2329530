#include "runtime/plans/form_finder.h"

#include <algorithm>

#include "generator/base/fail.h"
#include "runtime/core/plan_state.h"

namespace kiln::detail {
namespace {

constexpr std::size_t baked_misses = 2;
constexpr std::size_t forms_a_family = 8;
constexpr std::size_t remembered_shapes = 32;
/// Past this, its forms evidently serve too few calls, and baking is cheaper.
constexpr std::size_t most_form_compiles = 12;
constexpr std::size_t bakes_to_warn_of = 32;
constexpr std::size_t remembered_offers = 256;

}  // namespace

std::optional<Plan> FormFinder::find(const ShapeNumbers& shape, const Descriptor& baked) {
  for (const Plan& form : meet(shape)) {
    if (!covers(form.descriptor(), baked)) continue;
    ++backend_.counters().memory_hits;
    return form;
  }
  if (plans_.holds(baked.json()) || (backend_.compiles() && backend_.is_cached(baked))) return std::nullopt;
  std::optional<Plan> form = load(baked);
  if (!form) form = compile(shape, baked);
  if (!form) {
    if (!plans_.holds(baked.json())) count_bake(baked);
    return std::nullopt;
  }

  const std::lock_guard lock(mutex_);
  std::vector<Plan>& forms = family_of(shape).forms;
  std::erase_if(forms, [&](const Plan& other) { return &state_of(other) == &state_of(*form); });
  if (forms.size() == forms_a_family) forms.erase(forms.begin());
  forms.push_back(*form);
  return form;
}

void FormFinder::count_bake(const Descriptor& baked) {
  std::string text = baked.json();
  std::erase_if(text, [](char letter) { return letter >= '0' && letter <= '9'; });
  std::unique_lock lock(mutex_);
  if (++bakes_[std::hash<std::string>()(text)] != bakes_to_warn_of) return;
  lock.unlock();
  on_warning_(
      fmt::format("this {} has needed a compile for each of {} shapes, as its strides or attributes change "
                  "in a way that its inputs' extents do not explain; see Tiers in docs/shapes.md: {:.300}",
                  baked.type(), bakes_to_warn_of, baked.json()));
}

void FormFinder::offer(const Descriptor& descriptor) {
  if (descriptor.names().empty()) return;
  const std::lock_guard lock(mutex_);
  std::erase_if(offered_, [&](const Descriptor& other) { return other.json() == descriptor.json(); });
  if (offered_.size() == remembered_offers) offered_.pop_front();
  offered_.push_back(descriptor);
}

FormFinder::Family& FormFinder::family_of(const ShapeNumbers& shape) {
  Family& found = families_[shape.family];
  // Two families may share a hash.
  if (found.history.empty() || found.varies.size() != shape.inputs.size() ||
      found.history[0].attributes.size() != shape.attributes.size())
    found = {{shape}, std::vector<bool>(shape.inputs.size()), {}, {}};
  return found;
}

std::vector<Plan> FormFinder::meet(const ShapeNumbers& shape) {
  const std::lock_guard lock(mutex_);
  Family& found = family_of(shape);
  for (std::size_t place = 0; place < shape.inputs.size(); ++place) {
    if (shape.inputs[place] != found.history.back().inputs[place]) found.varies[place] = true;
  }
  if (found.history.size() == remembered_shapes) found.history.erase(found.history.begin());
  if (shape != found.history.back()) found.history.push_back(shape);
  return found.forms;
}

std::optional<Plan> FormFinder::load(const Descriptor& baked) {
  std::vector<Descriptor> candidates = backend_.stored_with_names(baked.type());
  {
    const std::lock_guard lock(mutex_);
    candidates.insert(candidates.begin(), offered_.begin(), offered_.end());
  }
  std::erase_if(candidates, [&](const Descriptor& named) { return !covers(named, baked); });
  std::ranges::stable_sort(
      candidates, {}, [](const Descriptor& named) { return std::ranges::count(input_extents(named), -1); });
  for (const Descriptor& named : candidates) {
    try {
      return service_.compile_now(named);
    } catch (const Error&) {
      // If no other way works, baking says why.
    }
  }
  return std::nullopt;
}

bool FormFinder::fetch(const Descriptor& baked) {
  if (!backend_.has_remote()) return false;
  std::unique_ptr<Executable> fetched;
  const auto on_done = [&](std::unique_ptr<Executable> built, const std::exception_ptr& /*miss*/) {
    fetched = std::move(built);
  };
  const auto build = std::make_shared<Build>(Build{baked, on_done});
  build->generates = false;
  build->remote_compiles = false;
  run_build(backend_, build);
  if (!fetched) return false;
  const Plan plan = make_plan(backend_, baked, std::move(fetched));
  if (const auto promise = plans_.claim(baked.json()).promise) promise->set_value(plan);
  return true;
}

std::optional<Plan> FormFinder::compile(const ShapeNumbers& shape, const Descriptor& baked) {
  std::unique_lock lock(mutex_);
  Family& found = family_of(shape);
  if (std::ranges::count(found.baked, shape) > 0) return std::nullopt;
  if (found.baked.size() < baked_misses) {
    found.baked.push_back(shape);
    return std::nullopt;
  }
  const std::vector<bool> varies = found.varies;
  const std::vector<ShapeNumbers> history = found.history;
  lock.unlock();
  const std::optional<Descriptor> named = with_free_extents(baked, shape, varies, history);
  if (!named || fetch(baked)) return std::nullopt;
  if (!plans_.holds(named->json())) {
    lock.lock();
    if (family_of(shape).form_compiles++ >= most_form_compiles) return std::nullopt;
    lock.unlock();
  }
  try {
    return service_.compile_now(*named);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace kiln::detail
