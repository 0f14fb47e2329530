#include "runtime/plans/tiers.h"

#include <algorithm>

#include "generator/base/access.h"
#include "generator/descriptor/free_extents.h"
#include "generator/json/spelling.h"

namespace kiln::detail {
namespace {

constexpr std::uint64_t most_hot_calls = 8192;
constexpr std::size_t most_guests = 1024;
constexpr std::size_t most_guest_text = std::size_t{4} << 20U;

/// The most that a plan keeps alive. Drivers do not say what a kernel takes, so that is an allowance.
std::size_t bytes_held(const Backend& backend, const Plan& plan) {
  constexpr std::size_t bytes_a_kernel = std::size_t{256} << 10U;
  if (!backend.compiles()) return plan.workspace_bytes();
  return plan.workspace_bytes() + bytes_a_kernel * plan.launch_count();
}

}  // namespace

Tiers::Tiers(Backend& backend, CompileService& service, PlanMemo& plans, const RuntimeOptions& options)
    : backend_(backend),
      service_(service),
      plans_(plans),
      forms_(backend, service, plans, options.on_warning),
      // A manifest is meant for devices that compile, wherever it is recorded.
      frees_extents_(!*options.always_specialize && (backend.compiles() || !options.record.empty())),
      may_compile_(*options.may_compile),
      max_variants_(options.max_variants.value_or(2048)),
      max_variant_bytes_(options.max_variant_bytes.value_or(backend.device().memory_bytes / 8)) {}

Tiers::Choice Tiers::choose(const Descriptor& baked) {
  std::optional<Choice> known = recall(baked.json());
  return known ? std::move(*known) : meet(baked.json(), baked);
}

Tiers::Choice Tiers::choose(const Op& op, const std::vector<TensorType>& inputs) {
  const std::string text = spell_descriptor(state_of(op), inputs);
  std::optional<Choice> known = recall(text);
  return known ? std::move(*known) : meet(text, Descriptor::of(op, inputs));
}

std::optional<Tiers::Choice> Tiers::recall(std::string_view text) {
  std::unique_lock lock(mutex_);
  if (!orders_.empty()) swap_in_finished();
  const auto found = by_text_.find(text);
  if (found == by_text_.end()) return std::nullopt;
  Shape& shape = *found->second;
  std::list<Shape>& shapes = shelf_of(shape).shapes;
  shapes.splice(shapes.begin(), shapes, found->second);
  shape.last_call = ++now_;
  ++backend_.counters().memory_hits;
  Choice choice = shape.choice;
  if (choice.types && has_turned_hot(shape)) {
    const auto order = orders_.insert(orders_.end(), {shape.text, shape.family, choice});
    lock.unlock();
    place_order(order);
  }
  return choice;
}

Tiers::Load Tiers::load() {
  const std::lock_guard lock(mutex_);
  swap_in_finished();
  return {variants_.shapes.size(), variants_.bytes, guests_.shapes.size()};
}

Tiers::Choice Tiers::meet(std::string_view text, const Descriptor& baked) {
  const ShapeNumbers shape = frees_extents_ ? shape_numbers(baked) : ShapeNumbers{};
  const std::optional<Plan> form = frees_extents_ ? forms_.find(shape, baked) : std::nullopt;
  Choice choice = form ? Choice{*form, std::make_shared<Types>(Types{baked.inputs(), baked.outputs()})}
                       : Choice{service_.compile_now(baked)};

  const std::lock_guard lock(mutex_);
  if (by_text_.contains(text)) return choice;
  ++now_;
  insert({std::string(text), choice, shape.family, form ? text.size() : bytes_held(backend_, choice.plan),
          now_, now_, 1});
  // The newest of each stays, whatever its size.
  const auto trim = [this](Shelf& shelf, std::size_t most, std::uint64_t most_bytes) {
    while (shelf.shapes.size() > 1 && (shelf.shapes.size() > most || shelf.bytes > most_bytes))
      evict(std::prev(shelf.shapes.end()));
  };
  trim(guests_, most_guests, most_guest_text);
  trim(variants_, max_variants_, max_variant_bytes_);
  return choice;
}

void Tiers::insert(Shape shape) {
  Shelf& shelf = shelf_of(shape);
  shelf.bytes += shape.bytes;
  shelf.shapes.push_front(std::move(shape));
  by_text_.emplace(shelf.shapes.front().text, shelf.shapes.begin());
}

void Tiers::evict(Place place) {
  if (!place->choice.types) plans_.forget(place->choice.plan.descriptor().json());
  Shelf& shelf = shelf_of(*place);
  shelf.bytes -= place->bytes;
  by_text_.erase(place->text);
  shelf.shapes.erase(place);
}

bool Tiers::has_turned_hot(Shape& guest) {
  if (guest.has_asked || ++guest.calls < hot_calls || orders_.size() >= default_batch_size) return false;
  Pace& pace = paces_[guest.family];
  if (guest.calls < pace.calls) return false;
  if (!victims_for(guest, orders_.size() + 1) || !make_room_in_family(guest)) {
    guest.cool(now_);
    return false;
  }
  // Where each hot shape gives way to the next, as a decoder's lengths do, a variant comes too late.
  if (pace.last_asked != 0 && guest.heating_since > pace.last_asked)
    pace.calls = std::min(2 * pace.calls, most_hot_calls);
  pace.last_asked = now_;
  guest.has_asked = true;
  return true;
}

std::optional<std::size_t> Tiers::victims_for(const Shape& guest, std::size_t new_variants) const {
  std::size_t victims = 0;
  std::uint64_t bytes = variants_.bytes + guest.variant_bytes;
  for (auto victim = variants_.shapes.rbegin();
       variants_.shapes.size() - victims + new_variants > max_variants_ || bytes > max_variant_bytes_;
       ++victim) {
    if (victim == variants_.shapes.rend() || victim->last_call > guest.heating_since) return std::nullopt;
    ++victims;
    bytes -= victim->bytes;
  }
  return victims;
}

bool Tiers::make_room_in_family(const Shape& guest) {
  std::size_t count = std::ranges::count(orders_, guest.family, &Order::family);
  auto oldest = variants_.shapes.end();
  for (auto place = variants_.shapes.begin(); place != variants_.shapes.end(); ++place) {
    if (place->family != guest.family) continue;
    ++count;
    oldest = place;
  }
  if (count < variants_a_family) return true;
  if (oldest == variants_.shapes.end() || oldest->last_call > guest.heating_since) return false;
  evict(oldest);
  return true;
}

void Tiers::place_order(std::list<Order>::iterator order) {
  std::shared_future<Plan> plan;
  try {
    const Descriptor& form = order->guest.plan.descriptor();
    const Descriptor baked = form.bind(form.sizes_of(order->guest.types->inputs));
    if (may_compile_ || backend_.is_cached(baked))
      plan = service_.submit({baked}, Priority::background).front();
  } catch (const std::exception&) {
    // The call has its plan, and must not fail for want of a thread.
  }
  const std::lock_guard lock(mutex_);
  if (plan.valid()) {
    order->plan = std::move(plan);
  } else {
    orders_.erase(order);
  }
}

void Tiers::swap_in_finished() {
  while (!orders_.empty() && orders_.front().plan.valid() &&
         orders_.front().plan.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    const Order order = std::move(orders_.front());
    orders_.pop_front();
    try {
      swap_in(order.text, order.plan.get());
    } catch (const std::exception&) {
      // The guest stays on a plan that works.
    }
  }
}

void Tiers::swap_in(const std::string& text, const Plan& plan) {
  const auto found = by_text_.find(text);
  if (found != by_text_.end() && !found->second->choice.types) return;
  if (found == by_text_.end()) return plans_.forget(plan.descriptor().json());
  Shape& guest = *found->second;
  guest.variant_bytes = bytes_held(backend_, plan);
  const std::optional<std::size_t> victims = victims_for(guest, 1);
  if (!victims) {
    guest.cool(now_);
    return plans_.forget(plan.descriptor().json());
  }
  Shape variant{text, {plan}, guest.family, guest.variant_bytes, now_};
  evict(found->second);
  for (std::size_t i = 0; i < *victims; ++i) evict(std::prev(variants_.shapes.end()));
  insert(std::move(variant));
}

}  // namespace kiln::detail
