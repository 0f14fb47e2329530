#include "tools/bench/bench_case.h"

#include <random>
#include <unordered_set>

#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "runtime/core/runtime_state.h"
#include "runtime/reference/network.h"
#include "runtime/reference/random_inputs.h"
#include "tools/bench/repetition.h"
#include "tools/bench/timing.h"
#include "tools/bench/unfused_graph.h"

namespace kiln::tools {
namespace {

using reference::dense_bytes;

/// The bytes of the tables that no index names, where a gather alone reads one, in slices wide enough to
/// skip.
std::int64_t skipped_bytes(const Descriptor& descriptor, const reference::Network& network,
                           const std::vector<reference::Bytes>& arrays) {
  constexpr std::int64_t wide_slice_bytes = 64;
  std::vector<int> readers(network.value_count);
  for (const reference::Node& node : network.nodes) {
    for (const std::size_t value : node.in) ++readers[value];
  }
  std::int64_t skipped = 0;
  for (const reference::Node& node : network.nodes) {
    if (node.type != "gather" || std::ranges::max(node.in) >= arrays.size() || readers[node.in[0]] > 1)
      continue;
    const TensorType& table = descriptor.inputs()[node.in[0]];
    const int axis = node.attributes["axis"];
    if (dense_bytes({table.dtype, {table.dims.begin() + axis + 1, table.dims.end()}}) < wide_slice_bytes ||
        table.dims[axis] == 0)
      continue;
    const reference::Bytes& indices = arrays[node.in[1]];
    const std::size_t size = size_of(descriptor.inputs()[node.in[1]].dtype);
    std::unordered_set<std::string_view> named;
    for (std::size_t at = 0; at < indices.size(); at += size)
      named.emplace(reinterpret_cast<const char*>(&indices[at]), size);
    skipped += dense_bytes(table) / table.dims[axis] * (table.dims[axis] - std::ssize(named));
  }
  return skipped;
}

/// Two for each multiply-add of the matrix products and convolutions, those with padding included.
double count_operations(const Descriptor& descriptor, const reference::Network& network) {
  const auto is_product = [](const reference::Node& node) {
    return node.type.starts_with("matmul") || node.type.starts_with("conv");
  };
  if (std::ranges::none_of(network.nodes, is_product)) return 0;
  const std::vector<TensorType> types = reference::value_types(descriptor, network);
  double operations = 0;
  for (const reference::Node& node : network.nodes) {
    if (!is_product(node)) continue;
    const TensorType& weights = types[node.in[1]];
    const std::int64_t terms = node.type.starts_with("matmul")
                                   ? types[node.in[0]].dims.back()
                                   : weights.element_count() / std::max<std::int64_t>(weights.dims[0], 1);
    const TensorType& each = types[node.type == "conv_transpose" ? node.in[0] : node.out[0]];
    operations += 2 * static_cast<double>(terms) * static_cast<double>(each.element_count());
  }
  return operations;
}

}  // namespace

CaseRunner::CaseRunner(Runtime& runtime, const BenchCase& bench_case, std::size_t offset)
    : runtime_(runtime), descriptor_(bench_case.descriptor), sizes_(bench_case.sizes) {
  const Descriptor sized = descriptor_.bind(sizes_);
  const auto place = [&](const TensorType& type) {
    const std::size_t start = offset * size_of(type.dtype);
    traffic_bytes_ += dense_bytes(type);
    return Tensor(runtime.allocate(start + type.span_bytes()), type, start);
  };
  const reference::Network network(sized);
  operations_ = count_operations(sized, network);
  const Descriptor period = one_period(sized);
  std::mt19937_64 random;
  std::vector<reference::Bytes> arrays;
  std::vector<reference::Bytes> drawn;
  if (bench_case.is_from_manifest) drawn = reference::random_inputs(period, 0);
  for (const TensorType& type : period.inputs()) {
    const bool holds_indices =
        std::ranges::count(network.nodes, arrays.size(), &reference::Node::indices) > 0;
    reference::Bytes& array =
        arrays.emplace_back(!drawn.empty()  ? std::move(drawn[arrays.size()])
                            : holds_indices ? reference::random_indices(type, bench_case.index_bound, random)
                                            : reference::random_data(type, random));
    const TensorType& whole = sized.inputs()[inputs_.size()];
    const reference::Array data = repeated(reference::Array(type, array), whole.dims);
    runtime.write(inputs_.emplace_back(place(whole)), data.bits().data(), data.bits().size());
    if (!type.strides.empty())
      runtime.read(inputs_.back(), array.data(), array.size());  // Strides may repeat elements.
  }
  for (const TensorType& type : sized.outputs()) outputs_.push_back(place(type));
  traffic_bytes_ -= skipped_bytes(period, network, arrays);
  for (reference::Array& output : reference::evaluate(period, std::move(arrays)))
    expected_.push_back(repeated(std::move(output), sized.outputs()[expected_.size()].dims));
}

std::int64_t CaseRunner::output_bytes() const {
  std::int64_t bytes = 0;
  for (const Tensor& output : outputs_) bytes += dense_bytes(output.type());
  return bytes;
}

Measurement CaseRunner::measure(const Schedule& hint, const Action& empty, const PlainCopy& copy,
                                bool beside_default) {
  poison_outputs();
  Measurement result;
  std::optional<Plan> compiled;
  const std::uint64_t compiled_before = runtime_.counters().compiled;
  result.first_ms =
      microseconds_of([&] {
        compiled.emplace(detail::compile_tuned(runtime_, descriptor_, {hint})).run(inputs_, outputs_).wait();
      }) /
      1000;
  check_outputs();

  const Plan plan = compiled.value();
  std::vector<Action> calls{[&] { plan.enqueue(inputs_, outputs_); }, [&] { plan.run(inputs_, outputs_); },
                            empty};
  if (beside_default) {
    // Hints, even empty ones, keep the look-up from finding what was tuned.
    const Plan by_rules = detail::compile_tuned(runtime_, descriptor_, {.by_part = {Schedule{}}});
    poison_outputs();
    by_rules.run(inputs_, outputs_).wait();
    check_outputs();
    calls.emplace_back([this, by_rules] { by_rules.enqueue(inputs_, outputs_); });
  }
  // A shared host's memory speed drifts, so the copy takes turns with the case, unless it would push the
  // case out of the caches.
  constexpr double past_the_caches = 64 << 20;
  const auto bytes = static_cast<double>(traffic_bytes());
  if (bytes >= past_the_caches) calls.push_back(copy.call);
  const std::vector<double> times = microseconds_a_call(runtime_, calls);
  result.copy_us = (bytes >= past_the_caches ? times.back() : copy.us) * bytes / PlainCopy::traffic_bytes;
  result.us = times[0];
  result.event_us = times[1];
  result.empty_us = times[2];
  result.default_us = beside_default ? times[3] : 0;
  result.launches = plan.launch_count(sizes_);
  result.workspace_bytes = plan.workspace_bytes(sizes_);
  result.compiled = runtime_.counters().compiled - compiled_before;
  return result;
}

std::pair<double, double> CaseRunner::measure_beside(const Descriptor& named, const Schedule& hint) {
  const Plan baked_plan = runtime_.compile(descriptor_.bind(sizes_));
  const Plan named_plan = detail::compile_tuned(runtime_, named, {hint});
  poison_outputs();
  named_plan.run(inputs_, outputs_).wait();
  check_outputs();
  const std::vector<double> times = microseconds_a_call(
      runtime_,
      {[&] { baked_plan.enqueue(inputs_, outputs_); }, [&] { named_plan.enqueue(inputs_, outputs_); }});
  return {times[0], times[1]};
}

std::pair<double, double> CaseRunner::measure_beside_unfused() {
  const Descriptor graph = descriptor_.bind(sizes_);
  const Plan fused = runtime_.compile(graph);
  const UnfusedGraph unfused(runtime_, graph, inputs_);
  unfused.enqueue();
  const std::vector<Tensor> own = std::exchange(outputs_, unfused.outputs());
  check_outputs();
  outputs_ = own;
  const std::vector<double> times =
      microseconds_a_call(runtime_, {[&] { fused.enqueue(inputs_, outputs_); }, [&] { unfused.enqueue(); }});
  return {times[0], times[1]};
}

void CaseRunner::poison_outputs() {
  for (const Tensor& output : outputs_) {
    scratch_.assign(dense_bytes(output.type()), std::byte{0xA5});
    runtime_.write(output, scratch_.data(), scratch_.size());
  }
}

void CaseRunner::check_outputs() {
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    scratch_.resize(dense_bytes(outputs_[i].type()));
    runtime_.read(outputs_[i], scratch_.data(), scratch_.size());
    if (const auto fault = reference::first_difference(scratch_, expected_[i])) {
      fail(ErrorCode::device, "output {} is wrong: {}", i, *fault);
    }
  }
}

}  // namespace kiln::tools
