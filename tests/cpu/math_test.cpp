// The accuracy that docs/ops.md states, and agreement between the instruction sets.
#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numeric>

#include <fmt/format.h>

#include "runtime/core/environment.h"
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
  std::vector<Function> all{{"sin", nullptr, 0}, {"cos", nullptr, 0}};
  all.insert(all.end(), std::begin(functions), std::end(functions));
  for (const Function& function : all) {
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

/// Runs a binary op on a row against each element of a column: in one call, or `spelled_out` as two whole
/// tensors.
template <typename Element>
std::vector<Element> outer(const char* op, DType dtype, const std::vector<Element>& row,
                           const std::vector<Element>& column, bool spelled_out) {
  Runtime& rt = shared_runtime();
  std::vector<Element> right;
  for (const Element value : column) right.insert(right.end(), spelled_out ? row.size() : 1, value);
  const Descriptor descriptor = Descriptor::parse(fmt::format(
      R"({{"type": "{0}", "inputs": [{{"dtype": "{1}", "dims": [{2}]}}, {{"dtype": "{1}", "dims": [{3}, {4}]}}]}})",
      op, name_of(dtype), row.size(), column.size(), right.size() / column.size()));
  const Tensor output = rt.empty(descriptor.outputs()[0]);
  rt.compile(descriptor)
      .run({rt.upload(descriptor.inputs()[0], row), rt.upload(descriptor.inputs()[1], right)}, {output})
      .wait();
  return rt.download<Element>(output);
}

TEST(CpuMath, PowersAreAsAccurateAsStated) {
  Floats bases = samples(setting("KILN_TEST_SAMPLES", 20'000) / 50);
  // Near 1, a large exponent magnifies the logarithm's error.
  for (int step = -200; step <= 200; ++step)
    bases.push_back(1 + static_cast<float>(step * std::abs(step)) / 100'000);
  Floats exponents = samples(20);
  for (const float size :
       {1.5F, 2.0F, 2.2F, 3.0F, 5.0F, 15.9F, 0.25F, 1.0F / 3, 250.5F, 3001.0F, 1e6F, 0x1p24F - 1})
    exponents.insert(exponents.end(), {size, -size});
  // A signalling NaN would turn quiet on its way to a double.
  for (Floats* values : {&bases, &exponents})
    std::ranges::replace_if(
        *values, [](float value) { return std::isnan(value); }, Limits::quiet_NaN());
  const Floats results = outer("pow", DType::f32, bases, exponents, false);
  const Floats spelled_out = outer("pow", DType::f32, bases, exponents, true);
  double worst = 0;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const float x = bases[i % bases.size()];
    const float y = exponents[i / bases.size()];
    const double exact = std::pow(double{x}, double{y});
    worst = std::max(worst, ulps_between(results[i], exact));
    ASSERT_LE(worst, 0.75) << fmt::format("{} to the {} gave {}", x, y, results[i]);
    ASSERT_EQ(bits_of(results[i]), bits_of(spelled_out[i])) << fmt::format("{} to the {}", x, y);
  }
  RecordProperty("pow", fmt::format("{:.3f}", worst));
}

TEST(CpuMath, NeonAndAvx2GiveTheSamePowers) {
  Floats bases(2000);
  for (std::size_t i = 0; i < bases.size(); ++i) bases[i] = static_cast<float>(i + 1) / 77;
  const Floats exponents{2.2F, -0.3F, 7};
  const Floats results = outer("pow", DType::f32, bases, exponents, false);
  std::uint64_t digest = 0;
  std::uint64_t library_digest = 0;
  for (std::size_t i = 0; i < results.size(); ++i) {
    digest = (digest ^ bits_of(results[i])) * 0x100000001B3;
    const float power = std::pow(bases[i % bases.size()], exponents[i / bases.size()]);
    library_digest = (library_digest ^ bits_of(power)) * 0x100000001B3;
  }
  // The portable code calls the C library.
  EXPECT_EQ(digest,
            shared_runtime().device().name == "CPU (scalar)" ? library_digest : 11040798376146019864U);
}

TEST(CpuMath, PowersAreExactWhereF32HoldsThem) {
  Floats bases(4096);
  std::iota(bases.begin(), bases.end(), 1.0F);
  const Floats exponents{1,  2,  3,  4,    5,    7,    10,   15,    24,    127,
                         -1, -2, -9, -149, 0.5F, 1.5F, 2.5F, 0.25F, 0.75F, -0.5F};
  const Floats results = outer("pow", DType::f32, bases, exponents, false);
  int exact_ones = 0;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const double exact = std::pow(double{bases[i % bases.size()]}, double{exponents[i / bases.size()]});
    if (exact > Limits::max() || static_cast<float>(exact) != exact) continue;
    ++exact_ones;
    ASSERT_EQ(results[i], exact) << bases[i % bases.size()] << " to the " << exponents[i / bases.size()];
  }
  EXPECT_GT(exact_ones, 8000);
}

template <typename Integer>
void expect_exact_quotients(DType dtype) {
  using Word = std::make_unsigned_t<Integer>;
  // Both sides of each power of two and of its negative, and some multiples of 3 and 7.
  std::vector<Integer> values;
  for (int bit = 0; bit < std::numeric_limits<Word>::digits; ++bit) {
    const std::uint64_t power = std::uint64_t{1} << bit;
    for (const std::uint64_t size : {power - 1, power, power + 1, 3 * power, 7 * power - 1, 7 * power})
      values.insert(values.end(), {static_cast<Integer>(size), static_cast<Integer>(0 - size)});
  }
  for (const bool spelled_out : {false, true}) {
    const std::vector<Integer> results = outer("div", dtype, values, values, spelled_out);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Integer a = values[i % values.size()];
      const Integer b = values[i / values.size()];
      const bool negates = std::is_signed_v<Integer> && b == static_cast<Integer>(-1);
      const auto expected = static_cast<Integer>(b == 0 ? 0 : negates ? 0 - static_cast<Word>(a) : a / b);
      if (results[i] != expected) FAIL() << +a << " / " << +b << " gave " << +results[i];
    }
  }
}

TEST(CpuMath, IntegerQuotientsAreExact) {
  expect_exact_quotients<std::uint8_t>(DType::u8);
  expect_exact_quotients<std::int8_t>(DType::i8);
  expect_exact_quotients<std::uint16_t>(DType::u16);
  expect_exact_quotients<std::int16_t>(DType::i16);
  expect_exact_quotients<std::uint32_t>(DType::u32);
  expect_exact_quotients<std::int32_t>(DType::i32);
  expect_exact_quotients<std::uint64_t>(DType::u64);
  expect_exact_quotients<std::int64_t>(DType::i64);
}

TEST(CpuMath, SixteenBitFloatsConvertAsThePortableCodeDoes) {
  const std::string isa = detail::environment("KILN_CPU_ISA");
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
