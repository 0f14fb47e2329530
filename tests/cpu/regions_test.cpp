// Any valid region runs, also those that the fuser does not make.
#include <numeric>

#include <gmock/gmock.h>

#include "generator/ir/requantize.h"
#include "runtime/cpu/executable.h"
#include "tests/device/harness.h"

namespace kiln::test {
namespace {

using ir::Op;

/// Runs a region that reads buffer 0 and writes buffer 1, which starts as `output`.
template <typename Element>
std::vector<Element> run_region(const ir::Region& region, DType dtype, const std::vector<Element>& input,
                                const std::vector<Element>& output) {
  Runtime& rt = shared_runtime();
  ir::Program program;
  program.buffers = {{ir::Role::input}, {ir::Role::output}};
  program.regions = {region};
  const Tensor result = rt.upload({dtype, {std::ssize(output)}}, output);
  cpu::make_executable(std::make_shared<cpu::Session>(RuntimeOptions{.threads = 1}), program, false)
      ->launch({rt.upload({dtype, {std::ssize(input)}}, input)}, {result}, {}, {}, false);
  return rt.download<Element>(result);
}

template <typename Element>
void expect_requantized_backwards_and_clipped(DType dtype) {
  constexpr int count = 250;
  const ir::Requantization rule{{0.5F, 3}, {0.75F, 10}};
  std::vector<Element> input(count);
  std::iota(input.begin(), input.end(), static_cast<Element>(-100));
  std::vector<Element> expected;
  for (int i = count - 1; i >= 0; --i) {
    const auto bits = static_cast<std::make_unsigned_t<Element>>(input[i]);
    expected.push_back(std::min<Element>(static_cast<Element>(ir::requantize(dtype, rule, bits)), 40));
  }
  const ir::Region region{{{count}},
                          {{.op = Op::load, .type = dtype, .access = {0, count - 1, {-1}}},
                           {.op = Op::requantize, .type = dtype, .operands = {0}, .requantization = rule},
                           {.op = Op::constant, .type = dtype, .bits = 40},
                           {.op = Op::min, .type = dtype, .operands = {1, 2}},
                           {.op = Op::store, .type = dtype, .operands = {3}, .access = {1, 0, {1}}}}};
  EXPECT_EQ(run_region(region, dtype, input, std::vector<Element>(count)), expected) << name_of(dtype);
}

TEST(CpuRegions, RequantizingServesAnyBody) {
  expect_requantized_backwards_and_clipped<std::uint8_t>(DType::u8);
  expect_requantized_backwards_and_clipped<std::int8_t>(DType::i8);
  expect_requantized_backwards_and_clipped<std::int16_t>(DType::i16);
}

TEST(CpuRegions, AConditionalStoreThroughAnIndexLeavesTheRest) {
  const ir::Region region{
      {{5}},
      {{.op = Op::load, .type = DType::u32, .access = {0, 0, {1}}},
       {.op = Op::constant, .type = DType::u32, .bits = 4},
       {.op = Op::less, .type = DType::boolean, .operands = {0, 1}},
       {.op = Op::position, .type = DType::u32, .access = {-1, 10, {1}}},
       {.op = Op::store, .type = DType::u32, .operands = {3, 2}, .access = {1, 0, {0}, {{0, 1, 4}}}}}};
  EXPECT_THAT(run_region<std::uint32_t>(region, DType::u32, {3, 1'000'000'000, 0, 4, 1}, {7, 7, 7, 7}),
              testing::ElementsAre(12, 14, 7, 10));
}

TEST(CpuRegions, AReductionNeedsNoParallelLoopAndNoSecondStep) {
  for (const std::int64_t count : {1, 100}) {
    const ir::Region region{{{count, true}},
                            {{.op = Op::load, .type = DType::i32, .access = {0, 0, {1}}},
                             {.op = Op::reduce_sum, .type = DType::i32, .operands = {0}},
                             {.op = Op::store, .type = DType::i32, .operands = {1}, .access = {1, 0, {0}}}}};
    EXPECT_THAT(run_region<int>(region, DType::i32, std::vector<int>(count, 3), {0}),
                testing::ElementsAre(3 * count));
  }
}

}  // namespace
}  // namespace kiln::test
