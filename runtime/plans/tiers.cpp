#include "runtime/plans/tiers.h"

#include <algorithm>

#include "generator/base/access.h"
#include "generator/descriptor/free_extents.h"
#include "generator/json/spelling.h"

namespace kiln::detail {
namespace {

constexpr std::uint64_t most_hot_calls = 8192;
constexpr std::size_t most_dynamic_shapes = 1024;
constexpr std::size_t most_dynamic_text = std::size_t{4} << 20U;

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
  Shape* found = variants_.shapes.use(text);
  if (found == nullptr) found = dynamic_.shapes.use(text);
  if (found == nullptr) return std::nullopt;
  Shape& shape = *found;
  shape.last_call = ++now_;
  ++backend_.counters().memory_hits;
  Choice choice = shape.choice;
  if (choice.types && has_turned_hot(shape)) {
    const auto order = orders_.insert(orders_.end(), {std::string(text), shape.family, choice});
    lock.unlock();
    place_order(order);
  }
  return choice;
}

Tiers::Load Tiers::load() {
  const std::lock_guard lock(mutex_);
  swap_in_finished();
  return {variants_.shapes.size(), variants_.bytes, dynamic_.shapes.size()};
}

Tiers::Choice Tiers::meet(std::string_view text, const Descriptor& baked) {
  const ShapeNumbers shape = frees_extents_ ? shape_numbers(baked) : ShapeNumbers{};
  const std::optional<Plan> form = frees_extents_ ? forms_.find(shape, baked) : std::nullopt;
  Choice choice = form ? Choice{*form, std::make_shared<Types>(Types{baked.inputs(), baked.outputs()})}
                       : Choice{service_.compile_now(baked)};

  const std::lock_guard lock(mutex_);
  if (variants_.shapes.peek(text) != nullptr || dynamic_.shapes.peek(text) != nullptr) return choice;
  ++now_;
  insert(text, {choice, shape.family, form ? text.size() : bytes_held(backend_, choice.plan), now_, now_, 1});
  // The newest of each stays, whatever its size.
  const auto trim = [this](Tier& tier, std::size_t most, std::uint64_t most_bytes) {
    while (tier.shapes.size() > 1 && (tier.shapes.size() > most || tier.bytes > most_bytes))
      evict(tier, tier.shapes.oldest().first);
  };
  trim(dynamic_, most_dynamic_shapes, most_dynamic_text);
  trim(variants_, max_variants_, max_variant_bytes_);
  return choice;
}

void Tiers::insert(std::string_view text, Shape shape) {
  Tier& tier = shape.choice.types ? dynamic_ : variants_;
  tier.bytes += shape.bytes;
  tier.shapes.insert(text, std::move(shape));
}

void Tiers::evict(Tier& tier, std::string_view text) {
  const Shape& shape = *tier.shapes.peek(text);
  if (!shape.choice.types) plans_.forget(shape.choice.plan.descriptor().json());
  tier.bytes -= shape.bytes;
  tier.shapes.erase(text);
}

bool Tiers::has_turned_hot(Shape& dynamic) {
  if (dynamic.has_asked || ++dynamic.calls < hot_calls || orders_.size() >= default_batch_size) return false;
  Pace& pace = paces_[dynamic.family];
  if (dynamic.calls < pace.calls) return false;
  if (!victims_for(dynamic, orders_.size() + 1) || !make_room_in_family(dynamic)) {
    dynamic.cool(now_);
    return false;
  }
  // Where each hot shape gives way to the next, as a decoder's lengths do, a variant comes too late.
  if (pace.last_asked != 0 && dynamic.heating_since > pace.last_asked)
    pace.calls = std::min(2 * pace.calls, most_hot_calls);
  pace.last_asked = now_;
  dynamic.has_asked = true;
  return true;
}

std::optional<std::size_t> Tiers::victims_for(const Shape& dynamic, std::size_t new_variants) const {
  std::size_t victims = 0;
  std::uint64_t bytes = variants_.bytes + dynamic.variant_bytes;
  for (auto victim = variants_.shapes.begin();
       variants_.shapes.size() - victims + new_variants > max_variants_ || bytes > max_variant_bytes_;
       ++victim) {
    if (victim == variants_.shapes.end() || victim->second.last_call > dynamic.heating_since)
      return std::nullopt;
    ++victims;
    bytes -= victim->second.bytes;
  }
  return victims;
}

bool Tiers::make_room_in_family(const Shape& dynamic) {
  const auto is_related = [&](const auto& entry) { return entry.second.family == dynamic.family; };
  const std::size_t count = std::ranges::count(orders_, dynamic.family, &Order::family) +
                            std::ranges::count_if(variants_.shapes, is_related);
  if (count < variants_a_family) return true;
  const auto oldest = std::ranges::find_if(variants_.shapes, is_related);
  if (oldest == variants_.shapes.end() || oldest->second.last_call > dynamic.heating_since) return false;
  evict(variants_, oldest->first);
  return true;
}

void Tiers::place_order(std::list<Order>::iterator order) {
  std::shared_future<Plan> plan;
  try {
    const Descriptor& form = order->dynamic.plan.descriptor();
    const Descriptor baked = form.bind(form.sizes_of(order->dynamic.types->inputs));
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
      // The shape stays on a plan that works.
    }
  }
}

void Tiers::swap_in(const std::string& text, const Plan& plan) {
  if (variants_.shapes.peek(text) != nullptr) return;
  Shape* found = dynamic_.shapes.peek(text);
  if (found == nullptr) return plans_.forget(plan.descriptor().json());
  Shape& dynamic = *found;
  dynamic.variant_bytes = bytes_held(backend_, plan);
  const std::optional<std::size_t> victims = victims_for(dynamic, 1);
  if (!victims) {
    dynamic.cool(now_);
    return plans_.forget(plan.descriptor().json());
  }
  Shape variant{{plan}, dynamic.family, dynamic.variant_bytes, now_};
  evict(dynamic_, text);
  for (std::size_t i = 0; i < *victims; ++i) evict(variants_, variants_.shapes.oldest().first);
  insert(text, std::move(variant));
}

}  // namespace kiln::detail
