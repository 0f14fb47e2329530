#include <atomic>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <thread>

#include "runtime/core/runtime_state.h"
#include "runtime/cpu/byte_map.h"
#include "tests/cpu/every_length.h"
#include "tests/device/harness.h"
#include "tests/support/errors.h"

namespace kiln::test {
namespace {

using enum DType;
using reference::Bytes;

TEST(Cpu, TakesTheInstructionSetThatWasAskedFor) {
  const char* forced = std::getenv("KILN_CPU_ISA");
  ASSERT_NE(forced, nullptr);
  const std::string isa = forced;
  EXPECT_EQ(shared_runtime().device().name, "CPU (" + isa + ")");
  setenv("KILN_CPU_ISA", "sve9", 1);
  EXPECT_ERROR(Runtime({.device = "cpu"}), "runs only: scalar");
  setenv("KILN_CPU_ISA", isa.c_str(), 1);
}

TEST(Cpu, CopiesAndFillsStayInBoundsAtEveryLength) {
  at_every_length([](std::int64_t n) {
    return Descriptor::concat({{u8, {3, n}}, {u8, {3, 1}}}, {.axis = 1});
  });
  at_every_length([](std::int64_t n) {
    return Descriptor::gather({u8, {4, n}}, {i32, {3}}, {.out_of_range = OutOfRange::zero});
  });
  at_every_length([](std::int64_t n) { return Descriptor::one_hot({i16, {n}}, {.depth = 3, .dtype = f16}); });
  at_every_length([](std::int64_t n) {
    return Descriptor::one_hot({u8, {n}}, {.depth = 2, .axis = 0, .dtype = u8});
  });
}

TEST(Cpu, ShufflesAndPicksStayInBoundsAtEveryLength) {
  at_every_length([](std::int64_t n) { return Descriptor::gather({u8, {n, 3}}, {i32, {3}}, {.axis = 1}); });
  at_every_length([](std::int64_t n) { return Descriptor::gather({u8, {n, 2}}, {i32, {7}}, {.axis = 1}); });
  at_every_length([](std::int64_t n) { return Descriptor::gather({f16, {n, 8}}, {u8, {2}}, {.axis = 1}); });
  at_every_length([](std::int64_t n) { return Descriptor::gather({f32, {2, 70}}, {i64, {n}}, {.axis = 1}); });
}

TEST(Cpu, JoinsAndMarkedRowsStayInBoundsAtEveryLength) {
  at_every_length([](std::int64_t n) {
    return Descriptor::concat({{u8, {3, n}}, {u8, {3, 70}}}, {.axis = 1});
  });
  at_every_length([](std::int64_t n) {
    return Descriptor::gather({u8, {4, n}}, {i32, {3}}, {.out_of_range = OutOfRange::clamp});
  });
  at_every_length([](std::int64_t n) {
    return Descriptor::one_hot({i32, {19}}, {.depth = n + 1, .dtype = u8});
  });
}

TEST(Cpu, StreamsStayInBoundsAtEveryLength) {
  const auto streaming = [](auto make) { at_every_length(make, {.streams = true}); };
  const GatherOptions rows{.out_of_range = OutOfRange::clamp};
  const GatherOptions columns{.axis = 1, .out_of_range = OutOfRange::clamp};
  streaming([](std::int64_t n) { return Descriptor::concat({{u8, {20, n}}, {u8, {20, 70}}}, {.axis = 1}); });
  streaming([](std::int64_t n) { return Descriptor::one_hot({i32, {19}}, {.depth = n + 1, .dtype = u8}); });
  streaming([&](std::int64_t n) { return Descriptor::gather({u64, {3, 128 + n}}, {i32, {2}}, rows); });
  streaming([&](std::int64_t n) { return Descriptor::gather({f32, {2, 70}}, {i32, {256 + n}}, columns); });
  streaming([&](std::int64_t n) { return Descriptor::gather({u8, {150 + n, 3}}, {i32, {3}}, columns); });
  streaming([](std::int64_t n) {
    return Descriptor::concat({{u8, {1024 + n}, {}, Quantization{0.3F, 5}}},
                              {.quantization = Quantization{0.7F, 9}});
  });
}

TEST(Cpu, PlanesWeaveAndUnweaveAtEveryLength) {
  at_every_length([](std::int64_t n) {
    return Descriptor::concat({{u8, {n, 1}}, {u8, {n, 1}}}, {.axis = 1});
  });
  Dice dice(9);
  for (const std::int64_t ways : {2, 3, 4}) {
    for (const TensorType& pixel :
         {TensorType{u8, {1}}, TensorType{u8, {2}}, TensorType{f32, {1}}, TensorType{f16, {4}}}) {
      for (const std::int64_t rows : {2, 15, 16, 17, 47, 130, 20'001}) {
        const Descriptor split =
            Descriptor::split({pixel.dtype, {rows, ways * pixel.dims[0]}}, {.axis = 1, .count = ways});
        for (const Descriptor& op : {split, Descriptor::concat(split.outputs(), {.axis = 1})}) {
          const Plan plan = detail::compile_tuned(shared_runtime(), op, {{.stream = 1 + rows % 2}});
          ASSERT_TRUE(matches_reference(plan, dice, true)) << op.json();
        }
      }
    }
  }
}

TEST(Cpu, MaximaStayInBoundsAtEveryLength) {
  for (const DType dtype : {u8, f16, f32, f64}) {
    at_every_length([dtype](std::int64_t n) { return Descriptor::reduce_max({dtype, {2, n}}, {.axis = 1}); });
    at_every_length([dtype](std::int64_t n) { return Descriptor::reduce_max({dtype, {5, n}}, {.axis = 0}); });
  }
}

TEST(Cpu, MaximaOfNarrowTensorsStayInBoundsAtEveryLength) {
  for (const DType dtype : {u8, f16, f32}) {
    at_every_length([dtype](std::int64_t n) { return Descriptor::reduce_max({dtype, {n, 5}}, {.axis = 1}); });
    at_every_length([dtype](std::int64_t n) {
      return Descriptor::reduce_max({dtype, {100 + n, 3}}, {.axis = 0});
    });
  }
}

TEST(Cpu, LookUpsStayInBoundsAtEveryLength) {
  at_every_length([](std::int64_t n) {
    return Descriptor::concat({{i8, {n}, {}, Quantization{0.3F, 5}}},
                              {.quantization = Quantization{0.7F, -9}});
  });
}

TEST(Cpu, RequantizingIsLinearUnlessItIsSteep) {
  const auto is_linear = [](DType dtype, Quantization from, Quantization to) {
    return cpu::byte_map_of(dtype, {from, to}).is_linear;
  };
  EXPECT_TRUE(is_linear(u8, {0.5F, 3}, {1.0F, 98}));
  EXPECT_TRUE(is_linear(i8, {0.11F, -100}, {0.01F, 17}));
  EXPECT_FALSE(is_linear(u8, {1.0F, 128}, {0.02F, 128}));
}

TEST(Cpu, LargeOpsMatchWhenTheyGoAroundTheCache) {
  Dice dice(8);
  const Quantization scheme{0.1F, 3};
  for (const Descriptor& descriptor : {
           Descriptor::concat({{u64, {400, 500}}, {u64, {400, 501}}}, {.axis = 1}),
           Descriptor::concat({{u8, {3'000'001}, {}, scheme}}, {.quantization = Quantization{0.3F, 9}}),
           Descriptor::split({u64, {20'001, 21}}, {.axis = 1, .sizes = {4, 1, 16}}),
           Descriptor::gather({u64, {50, 161}}, {i32, {3000}}),
           Descriptor::gather({u64, {150, 3000}}, {i32, {3001}}, {.axis = 1}),
           Descriptor::gather({u8, {400'001, 3}}, {i32, {3}}, {.axis = 1}),
           Descriptor::one_hot({i32, {20'001}}, {.depth = 21, .dtype = u8}),
           Descriptor::one_hot({i32, {20'001}}, {.depth = 21, .dtype = u64}),
           Descriptor::one_hot({i32, {20'001}}, {.depth = 21, .axis = 0, .dtype = u64}),
       }) {
    const Plan plan = detail::compile_tuned(shared_runtime(), descriptor, {{.stream = 2}});
    EXPECT_TRUE(matches_reference(plan, dice, true)) << descriptor.json();
  }
}

TEST(Cpu, ABadIndexReachesItsEventAndTheStickyCheck) {
  Runtime& rt = shared_runtime();
  const Tensor table = rt.upload<int>({i32, {2}}, {5, 6});
  const Tensor bad = rt.gather(table, rt.upload<std::int8_t>({i8, {2}}, {1, -3}));
  EXPECT_ERROR(bad.ready().wait(), "index -3 is out of range for an axis of extent 2");
  EXPECT_THAT(std::span(static_cast<const int*>(bad.buffer().data()), 2), testing::ElementsAre(6, 0));
  EXPECT_NO_THROW(rt.compile(Descriptor::reduce_max(table.type()))
                      .run({table}, {rt.empty({i32, {}})}, {.after = {bad.ready()}})
                      .wait());
  EXPECT_ERROR(rt.check(), "index -3");
  EXPECT_NO_THROW(rt.check());
}

TEST(CpuThreads, ManyCallersShareOnePoolAndOnePlan) {
  Runtime rt({.device = "cpu", .threads = 3});
  const TensorType line{i32, {100'000}};
  const Plan plan = rt.compile(Descriptor::reduce_max(line));
  std::atomic<int> right = 0;
  std::vector<std::thread> callers(4);
  for (int id = 0; id < 4; ++id) {
    callers[id] = std::thread([&, id] {
      std::vector<int> values(line.dims[0]);
      int result = 0;
      const Tensor input(rt.wrap(values.data(), line.span_bytes()), line);
      const Tensor output(rt.wrap(&result, sizeof result), {i32, {}});
      for (int round = 1; round <= 50; ++round) {
        values[round * 1999] = round + id;
        plan.run({input}, {output});
        right += result == round + id ? 1 : 0;
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(right, 200);
  EXPECT_ERROR(Runtime({.device = "cpu", .threads = -1}), "threads must be");
}

TEST(CpuThreads, TheCallersPoolGetsLargeOpsOnly) {
  int rounds = 0;
  const auto backwards = [&](std::size_t count, const std::function<void(std::size_t)>& task) {
    ++rounds;
    while (count > 0) task(--count);
  };
  Runtime rt({.device = "cpu", .threads = 4, .parallel_for = backwards});
  std::vector<int> values(1 << 18);
  std::iota(values.begin(), values.end(), 0);
  EXPECT_THAT(rt.download<int>(rt.reduce_max(rt.upload<int>({i32, {2}}, {3, 4}))), testing::ElementsAre(4));
  EXPECT_EQ(rounds, 0);
  EXPECT_THAT(rt.download<int>(rt.reduce_max(rt.upload({i32, {1 << 18}}, values))),
              testing::ElementsAre(values.back()));
  EXPECT_EQ(rounds, 1);
}

TEST(RandomOps, MatchOnTheCpu) {
  const int first = setting("KILN_TEST_SEED", 0);
  for (int seed = first; seed < first + setting("KILN_TEST_CASES", 300); ++seed) {
    Dice dice(seed);
    const Descriptor descriptor = dice.descriptor();
    for (const std::int64_t stream : {1, 2}) {
      const Plan plan = detail::compile_tuned(shared_runtime(), descriptor, {{.stream = stream}});
      ASSERT_TRUE(matches_reference(plan, dice, true))
          << "KILN_TEST_SEED=" << seed << " stream=" << stream << " " << descriptor.json();
    }
  }
}

}  // namespace
}  // namespace kiln::test
