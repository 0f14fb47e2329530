#include "tools/bench/bench_case.h"

#include <cstring>
#include <random>
#include <unordered_set>

#include <nlohmann/json.hpp>

#include "generator/descriptor/dtype.h"
#include "generator/fail.h"
#include "runtime/runtime_state.h"
#include "tools/bench/timing.h"

namespace kiln::tools {
namespace {

std::int64_t dense_bytes(const TensorType& type) {
  return type.element_count() * bytes_of(type.dtype);
}

reference::Bytes random_data(const TensorType& type, std::mt19937_64& random) {
  // A float without its highest exponent bit is finite, so a maximum has to look at every element.
  std::uint64_t mask = type.dtype == DType::boolean ? 0x0101010101010101 : ~std::uint64_t{0};
  const int bits = 8 * bytes_of(type.dtype);
  for (int bit = bits - 2; is_float(type.dtype) && bit < 64; bit += bits) mask &= ~(std::uint64_t{1} << bit);
  reference::Bytes bytes(dense_bytes(type) + sizeof mask);
  for (std::size_t at = 0; at + sizeof mask <= bytes.size(); at += sizeof mask) {
    const std::uint64_t word = random() & mask;
    std::memcpy(&bytes[at], &word, sizeof word);
  }
  bytes.resize(dense_bytes(type));
  return bytes;
}

reference::Bytes random_indices(const TensorType& type, std::int64_t bound, std::mt19937_64& random) {
  if (bound < 1) refuse("an op with indices needs an index_bound of 1 or more");
  reference::Bytes bytes(dense_bytes(type));
  for (std::size_t at = 0; at < bytes.size(); at += size_of(type.dtype)) {
    const std::uint64_t index = random() % bound;
    std::memcpy(&bytes[at], &index, size_of(type.dtype));
  }
  return bytes;
}

/// The bytes of a gather's table that no index names, if its slices are wide enough to be skipped.
std::int64_t skipped_bytes(const Descriptor& descriptor, const reference::Bytes& indices) {
  constexpr std::int64_t wide_slice_bytes = 64;
  const TensorType& table = descriptor.inputs()[0];
  const int axis = nlohmann::json::parse(descriptor.json())["axis"];
  if (dense_bytes({table.dtype, {table.dims.begin() + axis + 1, table.dims.end()}}) < wide_slice_bytes ||
      table.dims[axis] == 0)
    return 0;
  const std::size_t size = size_of(descriptor.inputs()[1].dtype);
  std::unordered_set<std::string_view> named;
  for (std::size_t at = 0; at < indices.size(); at += size)
    named.emplace(reinterpret_cast<const char*>(&indices[at]), size);
  return dense_bytes(table) / table.dims[axis] * (table.dims[axis] - std::ssize(named));
}

}  // namespace

CaseRunner::CaseRunner(Runtime& runtime, const BenchCase& bench_case, std::size_t offset)
    : runtime_(runtime), descriptor_(bench_case.descriptor) {
  const auto place = [&](const TensorType& type) {
    const std::size_t start = offset * size_of(type.dtype);
    traffic_bytes_ += dense_bytes(type);
    return Tensor(runtime.allocate(start + type.span_bytes()), type, start);
  };
  const std::string& op = descriptor_.type();
  std::mt19937_64 random;
  std::vector<reference::Bytes> arrays;
  for (const TensorType& type : descriptor_.inputs()) {
    const bool holds_indices = (op == "gather" && arrays.size() == 1) || (op == "one_hot" && arrays.empty());
    reference::Bytes& array = arrays.emplace_back(
        holds_indices ? random_indices(type, bench_case.index_bound, random) : random_data(type, random));
    runtime.write(inputs_.emplace_back(place(type)), array.data(), array.size());
    if (!type.strides.empty())
      runtime.read(inputs_.back(), array.data(), array.size());  // Strides may repeat elements.
  }
  for (const TensorType& type : descriptor_.outputs()) outputs_.push_back(place(type));
  if (op == "gather") traffic_bytes_ -= skipped_bytes(descriptor_, arrays[1]);
  expected_ = reference::evaluate(descriptor_, arrays);
}

Measurement CaseRunner::measure(const Schedule& wish, const Action& empty) {
  for (const Tensor& output : outputs_) {
    scratch_.assign(dense_bytes(output.type()), std::byte{0xA5});
    runtime_.write(output, scratch_.data(), scratch_.size());
  }
  Measurement result;
  std::optional<Plan> compiled;
  const std::uint64_t compiled_before = runtime_.counters().compiled;
  result.first_ms =
      microseconds_of([&] {
        compiled.emplace(detail::compile_tuned(runtime_, descriptor_, {wish})).run(inputs_, outputs_).wait();
      }) /
      1000;
  check_outputs();

  const Plan plan = compiled.value();
  const std::vector<double> times = microseconds_a_call(
      runtime_, {[&] { plan.enqueue(inputs_, outputs_); }, [&] { plan.run(inputs_, outputs_); }, empty});
  result.us = times[0];
  result.event_us = times[1];
  result.empty_us = times[2];
  result.launches = plan.launch_count();
  result.workspace_bytes = plan.workspace_bytes();
  result.compiled = runtime_.counters().compiled - compiled_before;
  return result;
}

void CaseRunner::check_outputs() {
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    scratch_.resize(expected_[i].size());
    runtime_.read(outputs_[i], scratch_.data(), scratch_.size());
    if (const auto element = reference::first_difference(descriptor_, scratch_, expected_[i])) {
      fail(ErrorCode::device, "output {} is wrong at element {}", i, *element);
    }
  }
}

}  // namespace kiln::tools
