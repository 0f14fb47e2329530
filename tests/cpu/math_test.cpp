// The accuracy that docs/cpu.md states, and agreement between the instruction sets.
#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numeric>

#include <fmt/format.h>

#include "tests/device/harness.h"

namespace kiln::test {
namespace {

using Floats = std::vector<float>;
using Limits = std::numeric_limits<float>;

struct Function {
  const char* name;
  double (*exact)(double);
  double most_ulps;
};

constexpr Function functions[] = {
    {"exp", [](double x) { return std::exp(x); }, 2.5},
    {"log", [](double x) { return std::log(x); }, 1.5},
    {"tanh", [](double x) { return std::tanh(x); }, 3},
    {"erf", [](double x) { return std::erf(x); }, 2.5},
    {"sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }, 4},
    {"rsqrt", [](double x) { return 1 / std::sqrt(x); }, 1.5},
    {"sqrt", [](double x) { return std::sqrt(x); }, 0.5},
    {"floor", [](double x) { return std::floor(x); }, 0},
    {"ceil", [](double x) { return std::ceil(x); }, 0},
    {"round", [](double x) { return std::nearbyint(x); }, 0},
};

template <typename Result, typename Element>
std::vector<Result> apply_to(Runtime& rt, const std::string& keys, DType dtype,
                             const std::vector<Element>& values) {
  const Descriptor op = Descriptor::parse(
      fmt::format(R"({{{}, "dtype": "{}", "dims": [{}]}})", keys, name_of(dtype), values.size()));
  const Tensor output = rt.empty(op.outputs()[0]);
  rt.compile(op).run({rt.upload(op.inputs()[0], values)}, {output}).wait();
  std::vector<Result> results(values.size());
  rt.read(output, results.data(), results.size() * sizeof(Result));
  return results;
}

Floats apply_to(const Function& function, const Floats& values) {
  return apply_to<float>(shared_runtime(), fmt::format(R"("type": "{}")", function.name), DType::f32, values);
}

/// Special values, both sides of each place where a function changes its method, and `count` bit patterns
/// each from all floats and from those between 1/16 and 128.
Floats samples(std::uint32_t count) {
  Floats values;
  for (const float edge :
       {0.0F, Limits::denorm_min(), Limits::min(), 0.5F, 0.70710677F, 0.92F, 1.0F, 2.5F, 4.0F, 10.0F, 87.0F,
        88.72284F, 103.97208F, 104.0F, 0x1p23F, Limits::max(), Limits::infinity(), Limits::quiet_NaN()}) {
    for (const float near : {std::nextafter(edge, 0.0F), edge, std::nextafter(edge, Limits::infinity())})
      values.insert(values.end(), {near, -near});
  }
  for (std::uint32_t i = 0; i < count; ++i) {
    const std::uint32_t bits = i * 2654435769U;
    values.push_back(std::bit_cast<float>(bits));
    values.push_back(std::bit_cast<float>(((bits >> 1U) % (11U << 23U) + (123U << 23U)) | bits << 31U));
  }
  return values;
}

double ulps_between(float result, double exact) {
  const auto rounded = static_cast<float>(exact);
  constexpr double wrong = std::numeric_limits<double>::infinity();
  if (std::isnan(exact) || std::isnan(result)) return std::isnan(exact) && std::isnan(result) ? 0 : wrong;
  if (std::signbit(result) != std::signbit(exact)) return wrong;
  if (std::isinf(rounded) || exact == 0) return result == rounded ? 0 : wrong;
  return std::abs(result - exact) / std::ldexp(1.0, std::max(std::ilogb(exact), -126) - 23);
}

TEST(CpuMath, FunctionsAreAsAccurateAsStated) {
  const Floats values = samples(setting("KILN_TEST_SAMPLES", 20'000));
  for (const Function& function : functions) {
    const Floats results = apply_to(function, values);
    const bool may_flush = function.name == std::string_view("sigmoid");
    std::pair<double, float> worst;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double exact = function.exact(values[i]);
      if (may_flush && results[i] == 0 && exact < Limits::min()) continue;
      if (const double ulps = ulps_between(results[i], exact); ulps > worst.first) worst = {ulps, values[i]};
    }
    RecordProperty(function.name, fmt::format("{:.3f}", worst.first));
    EXPECT_LE(worst.first, function.most_ulps) << function.name << " at " << fmt::to_string(worst.second);
  }
}

/// NaN has many spellings.
std::uint32_t bits_of(float value) {
  return std::bit_cast<std::uint32_t>(std::isnan(value) ? Limits::quiet_NaN() : value);
}

TEST(CpuMath, AResultDependsOnNeitherItsPlaceNorItsNeighbours) {
  const Floats values = samples(100);
  for (const Function& function : functions) {
    const Floats together = apply_to(function, values);
    for (const std::size_t length : {1, 7, 13, 45}) {
      for (std::size_t first = 0; first + length <= values.size(); first += 17) {
        const Floats apart = apply_to(function, Floats(&values[first], &values[first] + length));
        for (std::size_t i = 0; i < length; ++i)
          ASSERT_EQ(bits_of(apart[i]), bits_of(together[first + i]))
              << function.name << " " << values[first + i];
      }
    }
  }
}

TEST(CpuMath, NeonAndAvx2GiveTheSameBits) {
  const Floats values = samples(5000);
  std::uint64_t digest = 0;
  for (const Function& function : functions) {
    for (const float result : apply_to(function, values)) digest = (digest ^ bits_of(result)) * 0x100000001B3;
  }
  // The portable code rounds its products before it adds them.
  EXPECT_EQ(digest,
            shared_runtime().device().name == "CPU (scalar)" ? 4277351672388402207U : 2401284686775263298U);
}

TEST(CpuMath, SixteenBitFloatsConvertAsThePortableCodeDoes) {
  const std::string isa = std::getenv("KILN_CPU_ISA");
  setenv("KILN_CPU_ISA", "scalar", 1);
  Runtime portable({.device = "cpu"});
  setenv("KILN_CPU_ISA", isa.c_str(), 1);
  std::vector<std::uint16_t> patterns(1 << 16);
  std::iota(patterns.begin(), patterns.end(), 0);
  const auto to = [](DType dtype) {
    return fmt::format(R"("type": "cast", "output": {{"dtype": "{}"}})", name_of(dtype));
  };
  for (const DType dtype : {DType::f16, DType::bf16}) {
    const Floats wide = apply_to<float>(shared_runtime(), to(DType::f32), dtype, patterns);
    const Floats portable_wide = apply_to<float>(portable, to(DType::f32), dtype, patterns);
    // Each finite value, the point halfway to the next, and the floats on either side of that.
    Floats near;
    std::vector<std::uint16_t> expected;
    for (const std::uint16_t bits : patterns) {
      ASSERT_EQ(bits_of(wide[bits]), bits_of(portable_wide[bits])) << bits;
      if (!std::isfinite(wide[bits])) continue;
      const float step =
          std::isinf(wide[bits + 1]) ? wide[bits] - wide[bits - 1] : wide[bits + 1] - wide[bits];
      const float half = wide[bits] + step / 2;
      near.insert(near.end(),
                  {wide[bits], std::nextafter(half, wide[bits]), half, std::nextafter(half, wide[bits + 1])});
      for (const int result : {int{bits}, int{bits}, bits + bits % 2, bits + 1}) expected.push_back(result);
    }
    EXPECT_TRUE(apply_to<std::uint16_t>(shared_runtime(), to(dtype), DType::f32, near) == expected)
        << name_of(dtype);
  }
}

TEST(CpuMath, LongSumsStayAccurate) {
  Runtime& rt = shared_runtime();
  constexpr int count = 1 << 21;
  const Floats tenths(count, 0.1F);
  for (const int columns : {1, 4, 64, 1024}) {
    const Descriptor op = Descriptor::parse(
        fmt::format(R"({{"type": "reduce_sum", "axis": 0, "dtype": "f32", "dims": [{}, {}]}})",
                    count / columns, columns));
    const Tensor output = rt.empty(op.outputs()[0]);
    rt.compile(op).run({rt.upload(op.inputs()[0], tenths)}, {output}).wait();
    // One running f32 total would be up to 2% off.
    const double exact = double{0.1F} * count / columns;
    for (const float sum : rt.download<float>(output)) ASSERT_NEAR(sum, exact, 1e-5 * exact) << columns;
  }
}

}  // namespace
}  // namespace kiln::test
