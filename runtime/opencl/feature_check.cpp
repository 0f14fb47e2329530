#include "runtime/opencl/feature_check.h"

#include <cstring>
#include <random>

#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/batch.h"
#include "generator/emit/helpers.h"
#include "runtime/opencl/backend.h"
#include "runtime/opencl/executable.h"
#include "runtime/opencl/memory.h"
#include "runtime/opencl/transfer.h"

namespace kiln::opencl {
namespace {

struct Probe {
  Descriptor op;
  std::string hint;
};

/// Its sides fill no whole number of tiles, and its right factor is dense along the depth, as weights are.
Probe product_probe(TensorType left, TensorType right, const std::string& hint) {
  constexpr std::int64_t depth = 80;
  left.dims = {22, depth};
  right.dims = {depth, 136};
  right.strides = {1, depth};
  return {Descriptor::of(op::matmul({.half_arithmetic = true}), {left, right}),
          "skeleton=contraction,parts=1," + hint};
}

std::vector<Probe> probes_of(Feature feature, const Target& target) {
  using enum DType;
  const auto with_zero_point = [](DType dtype) { return TensorType{dtype, {}, {}, Quantization{1, 3}}; };
  switch (feature) {
    case Feature::half:
      return {product_probe({f16}, {f16}, "loads=registers"), product_probe({f16}, {f16}, "loads=direct")};
    case Feature::sub_groups:
      return {
          {Descriptor::of(op::reduce_sum({.axis = 1}), {{f32, {5, 3000}}}), "skeleton=reduce,lanes=128"},
          {Descriptor::of(op::arg_max({.axis = 1}), {{i64, {37, 40}}}), "skeleton=reduce,lanes=8,group=64"},
          product_probe(
              {f32}, {f32},
              fmt::format("loads=registers,shuffle=2,rows=8,columns={},block_rows=4,block_columns=4,slices=1",
                          4 * target.sub_group))};
    case Feature::dot_products:
      return {product_probe(with_zero_point(u8), {i8}, ""), product_probe({i8}, with_zero_point(u8), ""),
              product_probe({u8}, {u8}, ""), product_probe({i8}, {i8}, "")};
    case Feature::images:
      return {product_probe({f32}, {f32}, "loads=direct,images=2,depth=4"),
              product_probe({f32}, {f32}, "loads=direct,images=2,depth=2"),
              product_probe({f16}, {f16}, "loads=direct,images=2,depth=2"),
              product_probe({f32}, {f32}, "loads=registers,images=2")};
    case Feature::direct_loads: break;
  }
  return {product_probe({f32}, {f32}, "loads=direct")};
}

/// Each feature is tried apart from the others, so that it is not blamed for their faults.
FeatureCheck::Kernels kernels_of(const std::vector<Probe>& probes, Target target, const Features& features) {
  target.is_cpu = target.has_tensor_cores = false;
  target.features = features;
  std::vector<Generated> all;
  std::vector<const Generated*> parts;
  FeatureCheck::Kernels kernels;
  all.reserve(probes.size());
  for (const Probe& probe : probes) {
    Generated& generated = all.emplace_back(generate(probe.op, target, parse_schedule(probe.hint)));
    tag_kernels(generated, fmt::format("{}check{}", target.features.empty() ? "portable_" : "", all.size()));
    parts.push_back(&generated);
    kernels.plans.push_back(generated.plan);
    kernels.features.insert(generated.features.begin(), generated.features.end());
  }
  kernels.source = joined_source(parts, target);
  return kernels;
}

/// Floats are small whole numbers, so that any order of adding them gives the same bits, even in f16.
std::vector<std::byte> elements_for(const TensorType& type, std::mt19937_64& random) {
  std::vector<std::byte> bytes(type.span_bytes());
  for (std::size_t at = 0; at < bytes.size(); at += size_of(type.dtype)) {
    const std::uint64_t bits =
        is_float(type.dtype) ? to_bits(type.dtype, static_cast<double>(random() % 7) - 3) : random();
    std::memcpy(&bytes[at], &bits, size_of(type.dtype));
  }
  return bytes;
}

std::shared_ptr<const Program> compiled(const FeatureCheck::Kernels& kernels, const Session& session) {
  return std::make_shared<const Program>(
      std::vector{program_from_source(session, kernels.source, kernels.features)});
}

/// The largest group that its kernel's registers do not allow, or 0.
std::int64_t group_too_large(const FeatureCheck::Kernels& kernels, const Program& program,
                             const Session& session) {
  std::int64_t largest = 0;
  for (const LaunchPlan& plan : kernels.plans) {
    for (const Launch& launch : plan.launches) {
      BoundKernel kernel = program.bind(launch);
      if (!dry_run(session, session.queue, {&kernel}))
        largest = std::max<std::int64_t>(largest, launch.group_size);
    }
  }
  return largest;
}

std::vector<std::vector<std::byte>> results_of(const FeatureCheck::Kernels& kernels,
                                               const std::shared_ptr<const Program>& program,
                                               const std::vector<Probe>& probes,
                                               const std::shared_ptr<Session>& session) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): both forms need the same inputs.
  const auto filled = [&](const TensorType& type) {
    const Buffer buffer = create_buffer(*session, type.span_bytes());
    const Tensor bytes(buffer, {DType::u8, {static_cast<std::int64_t>(buffer.size())}});
    write_view(*session, view_of(bytes), elements_for(type, random).data());
    return Tensor(buffer, type);
  };
  std::vector<std::vector<std::byte>> results;
  for (const Probe& probe : probes) {
    const LaunchPlan& plan = kernels.plans[results.size()];
    std::vector<Tensor> inputs;
    for (const TensorType& type : probe.op.inputs()) inputs.push_back(filled(type));
    for (const BufferArgument& buffer : plan.launches.front().buffers) {
      if (buffer.pixel_bytes > 0 &&
          image_of(storage_of(inputs[buffer.position].buffer()), buffer.pixel_bytes) == nullptr)
        fail(ErrorCode::device, "the driver makes no image of {}-byte words", buffer.pixel_bytes);
    }
    const Tensor output = filled(probe.op.outputs().front());
    make_executable(session, bind_plan(plan, program), {})->launch(inputs, {output}, {}, {}, true).wait();
    read_view(*session, view_of(output), results.emplace_back(output.type().span_bytes()).data());
  }
  return results;
}

}  // namespace

FeatureCheck::FeatureCheck(const Target& target, Feature feature) : target_(target), feature_(feature) {
  Features features{feature};
  if (feature == Feature::images || target.prefers_direct_loads) features.insert(Feature::direct_loads);
  with_ = kernels_of(probes_of(feature, target), target, features);
  if (feature == Feature::images || feature == Feature::direct_loads) return;
  // The portable form within the source would pass, and prove nothing.
  with_.source +=
      fmt::format("#if !{}\n#error The compiler lacks the extension that the driver lists.\n#endif\n",
                  emit::feature_macro(feature));
}

std::string FeatureCheck::fault_on(const Session& session) const {
  if (!with_.features.contains(feature_)) return "no kernel that uses it fits the device";
  const std::vector<Probe> probes = probes_of(feature_, target_);
  const Kernels without = kernels_of(probes, target_, {});
  const auto own = std::make_shared<Session>(session.events->make_queue());
  const std::shared_ptr<const Program> portable = compiled(without, *own);
  std::shared_ptr<const Program> featured;
  try {
    featured = compiled(with_, *own);
  } catch (const Error& error) {
    return error.what();
  }
  const std::int64_t too_large =
      std::max(group_too_large(without, *portable, *own), group_too_large(with_, *featured, *own));
  if (too_large > 1 && too_large <= target_.max_group) {
    Target smaller = target_;
    smaller.max_group = too_large / 2;
    return FeatureCheck(smaller, feature_).fault_on(session);
  }
  const bool agrees = results_of(with_, featured, probes, own) == results_of(without, portable, probes, own);
  return agrees ? "" : "its results differ from the portable form's";
}

std::string check_feature(cl_command_queue queue, Feature feature) {
  const Session session(cl::CommandQueue(queue, true));
  return FeatureCheck(session.target, feature).fault_on(session);
}

}  // namespace kiln::opencl
