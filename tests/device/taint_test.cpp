// No value that may depend on a bad index reaches the host without the error.
#include "tests/device/harness.h"
#include "tests/support/errors.h"

namespace kiln::test {
namespace {

class BadIndex : public testing::Test {
 protected:
  void TearDown() override { EXPECT_THROW(rt.finish(), IndexError); }

  Tensor rows_at(int second) { return rt.gather(table, rt.upload<int>({DType::i32, {2}}, {0, second})); }
  Tensor zeros() { return rt.upload<int>(table.type(), {0, 0, 0, 0}); }
  static Tensor row(const Tensor& square, int i) {
    return {square.buffer(), {DType::i32, {2}}, i * 2 * sizeof(int)};
  }
  static Tensor column(const Tensor& square, int i) {
    return {square.buffer(), {DType::i32, {2}, {2}}, i * sizeof(int)};
  }
  void copy(const Tensor& from, const Tensor& to) {
    rt.compile(Descriptor::of(op::identity(), {from.type()}).with_outputs({to.type()})).enqueue({from}, {to});
  }
  std::vector<int> values(const Tensor& tensor) { return rt.download<int>(tensor); }

  Runtime& rt = shared_runtime();
  const Tensor table = rt.upload<int>({DType::i32, {2, 2}}, {1, 2, 3, 4});
};

TEST_F(BadIndex, ReachesEveryResultThatDependsOnItAndNoOther) {
  const Tensor good = rows_at(1);
  const Tensor bad = rows_at(7);
  const Tensor mixed = rt.apply(op::add(), {rt.apply(op::add(), {good, rows_at(0)}), bad});
  const Tensor unmixed = rt.apply(op::add(), {good, rows_at(1)});
  EXPECT_ERROR(mixed.ready().wait(), "index 7");
  for (int time = 0; time < 2; ++time) {
    EXPECT_ERROR(values(mixed), "index 7");
    EXPECT_ERROR(values(column(mixed, 1)), "index 7");
    EXPECT_ERROR(values(rt.reduce_max(mixed)), "index 7");
    EXPECT_ERROR(rt.check(mixed), "index 7");
    EXPECT_ERROR(rt.pending_writes(row(mixed, 0)).wait(), "index 7");
  }
  EXPECT_NO_THROW(rt.check(unmixed));
  EXPECT_EQ(values(unmixed), (std::vector{2, 4, 6, 8}));
}

TEST_F(BadIndex, StaysWithTheBytesThatItWasCopiedTo) {
  for (const auto part : {row, column}) {
    const Tensor square = zeros();
    copy(row(rows_at(7), 1), part(square, 1));
    EXPECT_EQ(values(part(square, 0)), (std::vector{0, 0}));
    EXPECT_ERROR(values(part(square, 1)), "index 7");
    copy(row(table, 0), part(square, 0));
    EXPECT_ERROR(values(square), "index 7");
    copy(row(table, 0), part(square, 1));
    EXPECT_NO_THROW(values(square));
  }
}

TEST_F(BadIndex, GoesOnceEveryPartIsOverwritten) {
  const std::array<int, 2> fresh{5, 6};
  for (const auto part : {row, column}) {
    const Tensor bad = rows_at(7);
    EXPECT_ERROR(values(bad), "index 7");
    rt.write(part(bad, 1), fresh.data(), sizeof fresh);
    EXPECT_EQ(values(part(bad, 1)), (std::vector{5, 6}));
    EXPECT_ERROR(values(part(bad, 0)), "index 7");
    copy(row(table, 0), part(bad, 0));
    EXPECT_NO_THROW(values(bad));
  }
}

TEST_F(BadIndex, FollowsEachByteWhicheverViewsOverwriteIt) {
  const Tensor ids = rt.upload<int>({DType::i32, {2}}, {0, 7});
  // The slot of a cache of 2 heads, 700 positions and 2 channels.
  constexpr std::size_t head = 1400;
  const TensorType slot{DType::i32, {2, 2}, {head, 1}};
  const Plan append = rt.compile(Descriptor::gather(table.type(), ids.type()).with_outputs({slot}));
  const Tensor cache = rt.upload<int>({DType::i32, {2 * head}}, std::vector<int>(2 * head));
  const auto view = [&](const TensorType& type, std::size_t first) {
    return Tensor(cache.buffer(), type, first * sizeof(int));
  };
  const TensorType pair{DType::i32, {2}};
  const TensorType channel{DType::i32, {2}, {head}};
  const std::vector<std::vector<Tensor>> ways{
      {view({DType::i32, {2, 1, 2}, {head, 2, 1}}, 14)},
      {view({DType::i32, {2, 100}, {head, 1}}, 0)},
      {view(pair, 14), view(pair, head + 14)},
      {view(channel, 14), view(channel, 15)},
      {view(channel, 15), view(pair, 13), view({DType::u8, {4}}, head + 14)},
  };
  for (const std::vector<Tensor>& parts : ways) {
    EXPECT_ERROR(append.run({table, ids}, {view(slot, 14)}).wait(), "index 7");
    for (const Tensor& part : parts) {
      EXPECT_ERROR(values(cache), "index 7");
      const std::vector<std::byte> fresh(part.type().element_count() * size_of(part.type().dtype));
      rt.write(part, fresh.data(), fresh.size());
      EXPECT_NO_THROW(rt.check(part));
    }
    EXPECT_NO_THROW(values(cache));
  }
}

TEST_F(BadIndex, GoesWithWritesThatComeBeforeAnyRead) {
  const std::array<int, 2> fresh{5, 6};
  const Tensor bad = rows_at(7);
  for (const int i : {0, 1}) rt.write(column(bad, i), fresh.data(), sizeof fresh);
  EXPECT_EQ(values(bad), (std::vector{5, 5, 6, 6}));
}

TEST_F(BadIndex, PassesThroughAReplayThatHasNoIndices) {
  const Tensor input = rows_at(7);
  const Tensor derived = zeros();
  const Tensor unrelated = zeros();
  const Plan negate = rt.compile(Descriptor::of(op::neg(), {table.type()}));
  const Replay replay(rt, {{negate, {input}, {derived}}, {negate, {table}, {unrelated}}});
  EXPECT_ERROR(replay.run().wait(), "index 7");
  EXPECT_ERROR(values(derived), "index 7");
  EXPECT_EQ(values(unrelated), (std::vector{-1, -2, -3, -4}));
  copy(table, input);
  replay.enqueue();
  EXPECT_EQ(values(derived), (std::vector{-1, -2, -3, -4}));
}

TEST_F(BadIndex, SurvivesALongLoopThatReadsNothing) {
  const std::array ids{rt.upload<int>({DType::i32, {2}}, {0, 1}), rt.upload<int>({DType::i32, {2}}, {0, 9})};
  const Plan gather = rt.compile(Descriptor::gather(table.type(), ids[0].type()));
  const Plan add = rt.compile(Descriptor::of(op::add(), {table.type(), table.type()}));
  const Tensor rows = zeros();
  const std::array sums{zeros(), zeros()};
  for (int step = 0; step < 3000; ++step) {
    gather.enqueue({table, ids[step == 101 ? 1 : 0]}, {rows});
    add.enqueue({sums[step % 2], rows}, {sums[step % 2]});
  }
  EXPECT_EQ(values(sums[0]), (std::vector{1500, 3000, 4500, 6000}));
  EXPECT_ERROR(values(sums[1]), "index 9");
}

}  // namespace
}  // namespace kiln::test
