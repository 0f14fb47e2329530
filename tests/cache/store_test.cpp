#include "cache/store.h"

#include <thread>

#include <gmock/gmock.h>

#include "cache/digest.h"
#include "tests/support/scratch_folder.h"

namespace kiln::test {
namespace {

using cache::CacheError;
using cache::Store;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Storing : public testing::Test {
 protected:
  const ScratchFolder folder;
  const std::filesystem::path file = folder / "kiln" / "kernels.db";
  const std::string bytes{"a\0\xff binary", 10};
};

TEST(Digest, KeepsPartsApart) {
  EXPECT_NE(cache::digest({"ab", "c"}), cache::digest({"a", "bc"}));
  EXPECT_THAT(cache::digest({}), testing::MatchesRegex("[0-9a-f]{32}"));
}

TEST_F(Storing, ReadingCreatesNothing) {
  Store store(file);
  EXPECT_FALSE(store.find_blob("key"));
  EXPECT_EQ(store.totals().plans, 0);
  EXPECT_FALSE(std::filesystem::exists(file.parent_path()));
}

TEST_F(Storing, EntriesComeBackInAnotherConnection) {
  Store(file).put_blob("blob", bytes);
  Store(file).put_plan({"plan", "descriptor", "device", "launches", "blob"});
  Store store(file);
  EXPECT_EQ(store.find_blob("blob"), bytes);
  EXPECT_EQ(store.find_plan("plan").value_or(cache::PlanEntry{}).plan, "launches");
  EXPECT_FALSE(store.find_plan("blob"));
  EXPECT_EQ(store.list().at(0).blob_bytes, 10);
  EXPECT_EQ(std::filesystem::status(file.parent_path()).permissions(), std::filesystem::perms::owner_all);
}

TEST_F(Storing, AnEntryCannotStandInForAnother) {
  Store store(file);
  store.put_blob("one", bytes);
  cache::Database(file, false).execute("UPDATE blobs SET key = 'two'");
  EXPECT_FALSE(store.find_blob("two"));
}

TEST_F(Storing, NoFlippedByteGivesWrongContent) {
  Store(file).put_blob("key", bytes);
  const std::string sound = content_of(file);
  int misses = 0;
  for (std::size_t at = 0; at < sound.size(); ++at) {
    if (sound[at] == 0 && at % 97 != 0) continue;
    std::string damaged = sound;
    damaged[at] ^= 0x10;
    overwrite(file, damaged);
    try {
      const std::optional<std::string> found = Store(file).find_blob("key");
      misses += found ? 0 : 1;
      ASSERT_EQ(found.value_or(bytes), bytes) << at;
    } catch (const CacheError&) {
      ++misses;
    }
  }
  EXPECT_GT(misses, 10);
}

TEST_F(Storing, ANewerSchemaOrAnotherDatabaseIsNeverChanged) {
  Store(file).put_blob("key", bytes);
  for (const auto& [change, cause] : {std::pair("PRAGMA user_version = 2", "version 2"),
                                      std::pair("PRAGMA application_id = 0", "not a Kiln cache")}) {
    cache::Database(file, false).execute(change);
    const std::string before = content_of(file);
    EXPECT_THAT([&] { Store(file).put_blob("other", bytes); }, ThrowsMessage<CacheError>(HasSubstr(cause)));
    EXPECT_EQ(content_of(file), before);
  }
  EXPECT_FALSE(Store(file).set_aside());
}

TEST_F(Storing, ManyConnectionsCanCreateOneFile) {
  std::vector<std::thread> writers(8);
  for (std::size_t i = 0; i < writers.size(); ++i) {
    writers[i] = std::thread([this, i] { EXPECT_NO_THROW(Store(file).put_blob(std::to_string(i), bytes)); });
  }
  for (std::thread& writer : writers) writer.join();
  EXPECT_EQ(Store(file).totals().blobs, 8);
}

}  // namespace
}  // namespace kiln::test
