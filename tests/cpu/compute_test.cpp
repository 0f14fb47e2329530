// Computing regions: each kind of step at every length, each way of tiling, and stages.
#include <atomic>
#include <bit>
#include <cmath>
#include <thread>

#include <fmt/format.h>

#include "runtime/core/runtime_state.h"
#include "runtime/cpu/kernels.h"
#include "tests/cpu/every_length.h"
#include "tests/device/harness.h"
#include "tests/support/errors.h"

namespace kiln::test {
namespace {

/// Parses JSON that has single quotes, with numbers in the place of N and M.
Descriptor sized(std::string_view text, std::int64_t n, std::int64_t m = 0) {
  std::string json;
  for (const char letter : text)
    json += letter == 'N'   ? std::to_string(n)
            : letter == 'M' ? std::to_string(m)
                            : std::string(1, letter == '\'' ? '"' : letter);
  return Descriptor::parse(json);
}

/// Past two groups of vectors and a tail.
constexpr Lengths short_lengths{.shortest = 1, .longest = 73, .streams = true, .is_moderate = true};

void at_short_lengths(std::initializer_list<std::string_view> texts) {
  for (const std::string_view text : texts)
    at_every_length([text](std::int64_t n) { return sized(text, n); }, short_lengths);
}

constexpr std::string_view rotary = R"({'type': 'graph', 'outputs': ['y'],
  'inputs': [{'name': 'x', 'dtype': 'f16', 'dims': [M, 3, 2, N]}, {'name': 'c', 'dtype': 'f16', 'dims': [3, 2, N]},
             {'name': 's', 'dtype': 'f16', 'dims': [3, 2, N]}],
  'nodes': [{'type': 'split', 'axis': 2, 'count': 2, 'in': ['x'], 'out': ['lo', 'hi']},
            {'type': 'neg', 'in': ['hi'], 'out': ['nh']}, {'type': 'concat', 'axis': 2, 'in': ['nh', 'lo'], 'out': ['r']},
            {'type': 'mul', 'in': ['x', 'c'], 'out': ['a']}, {'type': 'mul', 'in': ['r', 's'], 'out': ['b']},
            {'type': 'add', 'in': ['a', 'b'], 'out': ['y']}]})";

constexpr std::string_view bag = R"({'type': 'graph', 'outputs': ['y'],
  'inputs': [{'name': 'table', 'dtype': 'f32', 'dims': [100, N]}, {'name': 'ids', 'dtype': 'i64', 'dims': [2, M]}],
  'nodes': [{'type': 'gather', 'out_of_range': 'zero', 'in': ['table', 'ids'], 'out': ['rows']},
            {'type': 'reduce_sum', 'axis': 1, 'in': ['rows'], 'out': ['y']}]})";

constexpr std::string_view planes = R"({'type': 'graph', 'outputs': ['y'],
  'inputs': [{'name': 'image', 'dtype': 'u8', 'dims': [N, M]}, {'name': 'mean', 'dtype': 'f32', 'dims': [M]}],
  'nodes': [{'type': 'cast', 'output': {'dtype': 'f32'}, 'in': ['image'], 'out': ['f']},
            {'type': 'sub', 'in': ['f', 'mean'], 'out': ['c']}, {'type': 'mul', 'in': ['c', 'mean'], 'out': ['n']},
            {'type': 'transpose', 'in': ['n'], 'out': ['y']}]})";

TEST(CpuCompute, MapsStayInBoundsAtEveryLength) {
  at_short_lengths({
      "{'type': 'tanh', 'dtype': 'f32', 'dims': [N]}",
      "{'type': 'add', 'inputs': [{'dtype': 'bf16', 'dims': [3, N]}, {'dtype': 'bf16', 'dims': [N]}]}",
      "{'type': 'div', 'inputs': [{'dtype': 'f32', 'dims': [N, 1]}, {'dtype': 'f32', 'dims': [N, 9]}]}",
      "{'type': 'max', 'inputs': [{'dtype': 'i16', 'dims': [2, N]}, {'dtype': 'i16', 'dims': [2, 1]}]}",
      "{'type': 'cast', 'dtype': 'f16', 'dims': [N], 'output': {'dtype': 'i8'}}",
      "{'type': 'less', 'inputs': [{'dtype': 'i64', 'dims': [N]}, {'dtype': 'i64', 'dims': []}]}",
      "{'type': 'div', 'inputs': [{'dtype': 'i8', 'dims': [2, N]}, {'dtype': 'i8', 'dims': [2, 1]}]}",
      "{'type': 'cast', 'dtype': 'bool', 'dims': [N], 'output': {'dtype': 'i64'}}",
      "{'type': 'broadcast', 'shape': [3, N], 'dtype': 'u8', 'dims': [3, 1]}",
  });
  at_every_length([](std::int64_t n) { return sized(rotary, n, 2); }, short_lengths);
}

TEST(CpuCompute, CostlyFunctionsStayInBoundsWhereWiderVectorsTakeOver) {
  for (const char* text : {"{'type': 'gelu', 'approximate': 'tanh', 'dtype': 'f16', 'dims': [N]}",
                           "{'type': 'erf', 'dtype': 'bf16', 'dims': [N]}",
                           "{'type': 'softmax', 'dtype': 'f32', 'dims': [3, N]}"}) {
    at_every_length(
        [text](std::int64_t n) { return sized(text, n); },
        {.shortest = cpu::wide_row - 1, .longest = cpu::wide_row + 33, .streams = true, .is_moderate = true});
  }
}

TEST(CpuCompute, MovesStayInBoundsAtEveryLength) {
  at_short_lengths({
      "{'type': 'transpose', 'dtype': 'f32', 'dims': [N, 11]}",
      "{'type': 'transpose', 'dtype': 'u8', 'dims': [17, N]}",
      "{'type': 'transpose', 'dtype': 'f16', 'dims': [N, 9]}",
      "{'type': 'transpose', 'dtype': 'u16', 'dims': [N, 2]}",
      "{'type': 'transpose', 'dtype': 'i64', 'dims': [3, N]}",
      "{'type': 'transpose', 'dtype': 'u8', 'dims': [4, N]}",
      "{'type': 'transpose', 'dtype': 'f32', 'dims': [N, 3]}",
      "{'type': 'broadcast', 'shape': [N, 2], 'dtype': 'f16', 'dims': [N, 1]}",
      "{'type': 'slice', 'dtype': 'u8', 'dims': [N], 'starts': [-1], 'ends': [-99], 'steps': [-1]}",
      "{'type': 'slice', 'dtype': 'f32', 'dims': [N], 'starts': [-1], 'ends': [-99], 'steps': [-1]}",
  });
  for (const std::int64_t channels : {2, 3, 4})
    at_every_length([channels](std::int64_t n) { return sized(planes, n, channels); }, short_lengths);
  at_every_length([](std::int64_t n) { return sized(bag, n, 5); }, short_lengths);
}

TEST(CpuCompute, ReductionsStayInBoundsAtEveryLength) {
  at_short_lengths({
      "{'type': 'softmax', 'dtype': 'f16', 'dims': [3, N]}",
      "{'type': 'softmax', 'axis': 0, 'dtype': 'f32', 'dims': [3, N]}",
      "{'type': 'layer_norm', 'inputs': [{'dtype': 'f32', 'dims': [2, N]}, {'dtype': 'f32', 'dims': [N]}]}",
      "{'type': 'reduce_sum', 'dtype': 'i32', 'dims': [N]}",
      "{'type': 'reduce_min', 'axis': 1, 'dtype': 'f32', 'dims': [2, N]}",
      "{'type': 'arg_max', 'axis': 1, 'dtype': 'f32', 'dims': [2, N]}",
      "{'type': 'arg_min', 'axis': 0, 'dtype': 'u8', 'dims': [5, N]}",
      "{'type': 'arg_min', 'axis': 1, 'dtype': 'f16', 'dims': [2, N]}",
      "{'type': 'reduce_sum', 'axis': 0, 'dtype': 'u8', 'dims': [5, N]}",
      "{'type': 'reduce_mean', 'axis': 1, 'dtype': 'f32', 'dims': [9, N]}",
      "{'type': 'arg_min', 'axis': 1, 'dtype': 'f32', 'dims': [9, N]}",
  });
}

TEST(CpuCompute, RowsThatAreTakenTogetherKeepTheirOwnResults) {
  constexpr std::int64_t rows = 11;
  constexpr std::int64_t length = 77;
  Runtime& rt = shared_runtime();
  std::vector<float> values(rows * length, -1);
  std::vector<std::int64_t> places;
  for (std::int64_t r = 0; r < rows; ++r) {
    places.push_back(7 * r);
    values[r * length + 7 * r] = -0.0F;
    values[r * length + length - 1] = 0;
  }
  const auto along_rows = [&](const Op& op) {
    return rt.apply(op, {rt.upload({DType::f32, {rows, length}}, values)});
  };
  EXPECT_EQ(rt.download<std::int64_t>(along_rows(op::arg_max({.axis = 1}))), places);
  for (const float maximum : rt.download<float>(along_rows(op::reduce_max({.axis = 1}))))
    EXPECT_EQ(std::bit_cast<std::uint32_t>(maximum), 0U);
  values[3 * length + 50] = NAN;
  places[3] = 50;
  EXPECT_EQ(rt.download<std::int64_t>(along_rows(op::arg_max({.axis = 1}))), places);

  for (std::int64_t i = 0; i < rows * length; ++i) values[i] = std::exp2(i % length % 23) / 7;
  const std::vector<float> sums = rt.download<float>(along_rows(op::reduce_sum({.axis = 1})));
  EXPECT_THAT(sums, testing::Each(sums[0])) << "equal rows have equal sums, wherever they lie";
}

/// On three threads whatever the machine, with and without streaming.
void expect_right_when_tiled(std::initializer_list<Descriptor> descriptors) {
  Runtime rt({.device = "cpu", .threads = 3});
  Dice dice(11);
  for (const Descriptor& descriptor : descriptors) {
    const Plan plan = detail::compile_tuned(rt, descriptor, {{.stream = dice.between(1, 2)}});
    EXPECT_TRUE(matches_reference(plan, moderate_inputs(descriptor, dice), descriptor.json(), dice,
                                  dice.between(0, 1) == 1))
        << descriptor.json();
  }
}

TEST(CpuCompute, MapsMatchOverManyTiles) {
  expect_right_when_tiled({
      sized(rotary, 64, 101),
      sized(rotary, 2051, 3),
      sized(planes, 20'483, 3),
      sized(planes, 131, 259),
      sized("{'type': 'transpose', 'perm': [0, 2, 1], 'dtype': 'f32', 'dims': [2, N, M]}", 259, 131),
      sized("{'type': 'pad', 'before': [3, 40], 'after': [1, 9], 'dtype': 'f16', 'dims': [N, M]}", 130, 259),
      sized("{'type': 'pad', 'mode': 'reflect', 'before': [3, 40], 'after': [1, 9], 'dtype': 'u8', 'dims': "
            "[N, M]}",
            130, 259),
  });
}

TEST(CpuCompute, MarginsAndNearLoopsMatchWhenTheOutputStreams) {
  Runtime rt({.device = "cpu", .threads = 3});
  Dice dice(12);
  for (const char* text :
       {"{'type': 'pad', 'before': [0, 1, 2], 'after': [0, 3, 1], 'dtype': 'f32', 'dims': [12, N, M]}",
        "{'type': 'pad', 'mode': 'reflect', 'before': [0, 2, 1], 'after': [0, 0, 2], 'dtype': 'u8', 'dims': "
        "[35, N, M]}",
        "{'type': 'space_to_depth', 'block_size': 2, 'dtype': 'f16', 'dims': [2, 3, N, M]}"}) {
    for (const std::int64_t side : {6, 90}) {
      const Descriptor descriptor = sized(text, side, side + 4);
      EXPECT_TRUE(matches_reference(detail::compile_tuned(rt, descriptor, {{.stream = 2}}), dice, true))
          << descriptor.json();
    }
  }
}

TEST(CpuCompute, ReductionsMatchWhenHeldRecomputedOrShared) {
  constexpr std::string_view rows = "{'type': 'log_softmax', 'dtype': 'f16', 'dims': [M, N]}";
  constexpr std::string_view columns = "{'type': 'softmax', 'axis': 0, 'dtype': 'f32', 'dims': [N, M]}";
  expect_right_when_tiled({sized(rows, 5, 4099), sized(rows, 197, 103), sized(rows, 5003, 3),
                           sized(rows, 40'001, 1), sized(rows, 16'390, 2), sized(columns, 21, 1031),
                           sized(columns, 1031, 35), sized(bag, 64, 1031)});
  for (const char* op : {"reduce_sum", "reduce_min", "arg_max"}) {
    for (const char* dtype : {"f32", "f16", "i8", "u64"}) {
      const std::string text =
          fmt::format("{{'type': '{}', 'axis': 1, 'dtype': '{}', 'dims': [1, N, M]}}", op, dtype);
      expect_right_when_tiled({sized(text, 50'021, 1), sized(text, 2503, 19), sized(text, 9, 2053)});
    }
  }
}

TEST(CpuCompute, IntegersOfEveryTypeMatchWithWholeAndRepeatedOperands) {
  Dice dice(3);
  for (const char* dtype : {"u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64"}) {
    for (const char* op : {"sub", "mul", "div", "pow", "min", "less"}) {
      for (const std::int64_t columns : {1, 67}) {
        const Descriptor descriptor =
            sized(fmt::format("{{'type': '{0}', 'inputs': [{{'dtype': '{1}', 'dims': [40, N]}}, {{'dtype': "
                              "'{1}', 'dims': [40, M]}}]}}",
                              op, dtype),
                  67, columns);
        EXPECT_TRUE(matches_reference(shared_runtime().compile(descriptor), dice, true)) << descriptor.json();
      }
    }
  }
}

TEST(CpuCompute, CopiesOfSeveralOpsMayShareRowsInAnyOrder) {
  // Pieces of one source in another order, and with a gap; then pieces of two targets side by side.
  constexpr std::string_view shuffled = R"({'type': 'graph', 'outputs': ['y', 'd', 'b'],
    'inputs': [{'name': 'x', 'dtype': 'u8', 'dims': [N, 4, M]}, {'name': 'w', 'dtype': 'u8', 'dims': [N, 1, M]}],
    'nodes': [{'type': 'split', 'axis': 1, 'count': 4, 'in': ['x'], 'out': ['a', 'b', 'c', 'd']},
              {'type': 'concat', 'axis': 1, 'in': ['c', 'w', 'a'], 'out': ['y']}]})";
  constexpr std::string_view gapped = R"({'type': 'graph', 'outputs': ['c', 'a', 'e'],
    'inputs': [{'name': 'x', 'dtype': 'u8', 'dims': [N, 3, M]}, {'name': 'w', 'dtype': 'u8', 'dims': [N, 3, M]}],
    'nodes': [{'type': 'split', 'axis': 1, 'count': 3, 'in': ['x'], 'out': ['a', 'b', 'c']},
              {'type': 'split', 'axis': 1, 'count': 3, 'in': ['w'], 'out': ['d', 'e', 'f']}]})";
  for (const std::int64_t bytes : {1, 4, 40})
    expect_right_when_tiled({sized(shuffled, 301, bytes), sized(gapped, 301, bytes)});
}

/// Sums along both axes cannot share one region.
constexpr std::string_view two_stages = R"({'type': 'graph', 'outputs': ['y'],
  'inputs': [{'name': 'x', 'dtype': 'i32', 'dims': [N, N]}],
  'nodes': [{'type': 'reduce_sum', 'axis': 0, 'in': ['x'], 'out': ['columns']},
            {'type': 'mul', 'in': ['x', 'columns'], 'out': ['scaled']},
            {'type': 'reduce_sum', 'axis': 1, 'in': ['scaled'], 'out': ['y']}]})";

TEST(CpuStages, ThreadsThatShareAPlanDoNotShareItsWorkspace) {
  Runtime rt({.device = "cpu", .threads = 2});
  constexpr int side = 256;
  const Plan plan = rt.compile(sized(two_stages, side));
  ASSERT_EQ(plan.launch_count(), 2U);
  ASSERT_GT(plan.workspace_bytes(), 0U);
  std::atomic<int> right = 0;
  std::vector<std::thread> callers(4);
  for (int id = 0; id < 4; ++id) {
    callers[id] = std::thread([&, id] {
      const Tensor x =
          rt.upload(plan.descriptor().inputs()[0], std::vector<int>(std::size_t{side} * side, id));
      const Tensor y = rt.empty(plan.descriptor().outputs()[0]);
      for (int round = 0; round < 20; ++round) {
        plan.run({x}, {y});
        right += rt.download<int>(y) == std::vector<int>(side, id * id * side * side) ? 1 : 0;
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(right, 80);
}

TEST(CpuStages, TheCallersWorkspaceIsUsed) {
  Runtime& rt = shared_runtime();
  const Plan plan = rt.compile(sized(two_stages, 256));
  const auto words = static_cast<std::int64_t>(plan.workspace_bytes() / 4);
  const Tensor workspace = rt.upload({DType::i32, {words}}, std::vector<int>(words));
  const Tensor y = rt.empty(plan.descriptor().outputs()[0]);
  plan.run({rt.upload(plan.descriptor().inputs()[0], std::vector<int>(1 << 16, 3))}, {y},
           {.workspace = &workspace});
  EXPECT_THAT(rt.download<int>(y), testing::Each(9 << 16));
  EXPECT_THAT(rt.download<int>(workspace), testing::Contains(3 * 256));
}

TEST(CpuCompute, AnElementwiseOpRunsInPlaceAtEveryLength) {
  Runtime& rt = shared_runtime();
  for (int n = 1; n < 4200; n += n < 80 ? 1 : 1021) {
    const Plan plan = rt.compile(sized("{'type': 'neg', 'dtype': 'f32', 'dims': [N]}", n));
    const Tensor x = rt.upload(plan.descriptor().inputs()[0], std::vector<float>(n, 2));
    plan.run({x}, {x});
    ASSERT_THAT(rt.download<float>(x), testing::Each(-2.0F)) << n;
  }
}

TEST(CpuCompute, AFusedGatherReportsItsBadIndex) {
  Runtime rt({.device = "cpu"});
  const Plan plan = rt.compile(sized(R"({'type': 'graph', 'outputs': ['y'],
    'inputs': [{'name': 'table', 'dtype': 'f32', 'dims': [N]}, {'name': 'ids', 'dtype': 'i8', 'dims': [3]}],
    'nodes': [{'type': 'neg', 'in': ['ids'], 'out': ['places']}, {'type': 'gather', 'in': ['table', 'places'], 'out': ['e']},
              {'type': 'abs', 'in': ['e'], 'out': ['y']}]})",
                                     2));
  const Tensor y = rt.empty({DType::f32, {3}});
  const Event done = plan.run(
      {rt.upload<float>({DType::f32, {2}}, {-5, -6}), rt.upload<std::int8_t>({DType::i8, {3}}, {-1, 7, 0})},
      {y});
  EXPECT_ERROR(done.wait(), "index -7 is out of range for an axis of extent 2");
  rt.mark_written(y);
  EXPECT_THAT(rt.download<float>(y), testing::ElementsAre(6, 0, 5));
}

}  // namespace
}  // namespace kiln::test
