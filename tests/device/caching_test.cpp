#include "cache/store.h"
#include "tests/device/harness.h"
#include "tests/support/errors.h"
#include "tests/support/scratch_folder.h"

namespace kiln::test {
namespace {

using enum DType;
using testing::ElementsAre;
using testing::HasSubstr;

class Caching : public testing::Test {
 protected:
  Runtime start() {
    return Runtime(
        {.cache = file, .on_warning = [this](std::string_view message) { warnings.emplace_back(message); }});
  }

  /// Runs the op in a new runtime, at an odd offset, and returns how many kernels that compiled.
  std::uint64_t compiles_in_a_fresh_start() {
    Runtime rt = start();
    const Tensor padded = rt.upload<float>({f32, {9}}, {0, 1, 2, 3, 4, 5, 6, 7, 8});
    const Tensor rows =
        rt.gather(Tensor(padded.buffer(), op.inputs()[0], 4), rt.upload<int>(op.inputs()[1], {1}));
    EXPECT_THAT(rt.download<float>(rows), ElementsAre(5, 6, 7, 8));
    return rt.counters().compiled;
  }

  const ScratchFolder folder;
  std::filesystem::path file = folder / "new" / "kernels.db";
  const Descriptor op = Descriptor::gather({f32, {2, 4}}, {i32, {1}});
  std::vector<std::string> warnings;
};

TEST_F(Caching, GoesFromMemoryToTheFileToTheCompiler) {
  Runtime first = start();
  EXPECT_FALSE(first.is_cached(op));
  first.compile(op);
  first.compile(op);
  EXPECT_TRUE(first.is_cached(op));
  EXPECT_EQ(first.counters().compiled, 1);
  EXPECT_EQ(first.counters().memory_hits, 1);
  EXPECT_EQ(first.counters().cache_hits, 0);
  EXPECT_EQ(compiles_in_a_fresh_start(), 0);
  EXPECT_THAT(warnings, ElementsAre());
}

TEST_F(Caching, DescriptorsThatMoveTheSameWordsShareABinary) {
  start().compile(op);
  Runtime rt = start();
  rt.compile(Descriptor::gather({i32, {2, 2, 2}}, {i32, {1, 1}}));
  EXPECT_EQ(rt.counters().compiled, 0);
  EXPECT_EQ(rt.counters().cache_hits, 1);
  EXPECT_EQ(cache::Store(file).totals().plans, 2);
  EXPECT_EQ(cache::Store(file).totals().blobs, 1);
}

TEST_F(Caching, ADamagedEntryIsRebuilt) {
  compiles_in_a_fresh_start();
  cache::Database(file, false).execute("UPDATE blobs SET bytes = substr(bytes, 1, length(bytes) - 1)");
  EXPECT_FALSE(start().is_cached(op));
  EXPECT_EQ(compiles_in_a_fresh_start(), 1);
  cache::Database(file, false).execute("UPDATE plans SET plan = replace(plan, 'input', 'output')");
  EXPECT_FALSE(start().is_cached(op));
  EXPECT_EQ(compiles_in_a_fresh_start(), 0) << "the binary is still sound";
  EXPECT_TRUE(start().is_cached(op));
}

TEST_F(Caching, ABinaryThatTheDriverRejectsIsRebuilt) {
  compiles_in_a_fresh_start();
  cache::Store store(file);
  store.put_blob(store.list().at(0).entry.blob_key, "not a binary, but with a sound checksum");
  EXPECT_EQ(compiles_in_a_fresh_start(), 1);
  EXPECT_EQ(compiles_in_a_fresh_start(), 0);
}

TEST_F(Caching, ATruncatedFileIsSetAsideWithOneWarning) {
  compiles_in_a_fresh_start();
  std::filesystem::resize_file(file, 5000);
  EXPECT_EQ(compiles_in_a_fresh_start(), 1);
  EXPECT_EQ(compiles_in_a_fresh_start(), 0);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("damaged")));
}

TEST_F(Caching, ALockCostsMissesOnlyWhileItIsHeld) {
  start().compile(op);
  cache::Database holder(file, false);
  holder.execute("BEGIN EXCLUSIVE");
  Runtime rt = start();
  EXPECT_FALSE(rt.is_cached(op));
  holder.execute("COMMIT");
  EXPECT_TRUE(rt.is_cached(op));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("locked")));
}

TEST_F(Caching, SomeoneElsesFileIsLeftAlone) {
  file = folder / "notes.txt";
  overwrite(file, std::string(4096, 'x'));
  EXPECT_EQ(compiles_in_a_fresh_start(), 1);
  EXPECT_EQ(content_of(file), std::string(4096, 'x'));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("notes.txt")));
}

TEST_F(Caching, ACacheThatCannotBeCreatedCostsOnlyAWarning) {
  overwrite(folder / "new", "a file where the folder should be");
  EXPECT_EQ(compiles_in_a_fresh_start(), 1);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("cannot create its folder")));
}

}  // namespace
}  // namespace kiln::test
