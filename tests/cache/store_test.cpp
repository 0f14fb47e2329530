#include "cache/store.h"

#include <random>
#include <thread>

#include <gmock/gmock.h>

#include "cache/bundle.h"
#include "cache/crash_marks.h"
#include "cache/digest.h"
#include "cache/lease.h"
#include "tests/support/scratch_folder.h"

namespace kiln::test {
namespace {

using cache::Blob;
using cache::CacheError;
using cache::Store;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// Bytes that do not compress.
std::string noise(const std::string& seed, std::size_t size) {
  std::mt19937 random(std::hash<std::string>()(seed));
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

void put(Store& store, const std::string& key, std::size_t size = 100, bool pinned = false) {
  const Blob blob = Blob::pack(noise(key, size));
  store.put({{key, "descriptor", "device", 1, "", "launches", "code of " + key, blob.key, pinned}}, &blob);
}

std::optional<std::string> binary_under(cache::Reader& reader, const std::string& key) {
  const std::optional<cache::PlanEntry> entry = reader.find_plan(key);
  const std::optional<Blob> blob = entry ? reader.find_blob(entry->blob_key) : std::nullopt;
  return blob ? std::optional(blob->unpack()) : std::nullopt;
}

std::vector<std::string> keys_in(cache::Reader& reader) {
  std::vector<std::string> keys;
  for (const cache::ListedPlan& plan : reader.list()) keys.push_back(plan.entry.key);
  return keys;
}

class Storing : public testing::Test {
 protected:
  const ScratchFolder folder;
  const std::filesystem::path file = folder / "kiln" / "ker?nels#%41.db";
  Store store{file};
};

TEST(Digest, KeepsPartsApart) {
  EXPECT_NE(cache::digest({"ab", "c"}), cache::digest({"a", "bc"}));
  EXPECT_THAT(cache::digest({}), testing::MatchesRegex("[0-9a-f]{32}"));
}

TEST_F(Storing, ReadingCreatesNothing) {
  EXPECT_FALSE(store.find_blob("key"));
  EXPECT_EQ(store.totals().plans, 0);
  EXPECT_FALSE(std::filesystem::exists(file.parent_path()));
}

TEST_F(Storing, EntriesComeBackInAnotherConnection) {
  put(store, "key");
  Store other(file);
  EXPECT_TRUE(std::filesystem::exists(file));
  EXPECT_EQ(binary_under(other, "key"), noise("key", 100));
  EXPECT_THAT(other.find_code("code of key"), ElementsAre(other.find_plan("key")->blob_key));
  EXPECT_FALSE(other.find_plan("other"));
}

TEST_F(Storing, AnEntryCannotStandInForAnother) {
  put(store, "one");
  cache::Database(file, cache::Database::Access::write)
      .execute("UPDATE blobs SET key = 'two'; UPDATE plans SET key = 'two'");
  EXPECT_THROW(store.find_blob("two"), CacheError);
  EXPECT_THROW(store.find_plan("two"), CacheError);
}

TEST_F(Storing, NoFlippedByteGivesWrongContentOrLastingMisses) {
  put(store, "key");
  const std::string sound = content_of(file);
  int misses = 0;
  for (std::size_t at = 0; at < sound.size(); ++at) {
    const bool is_schema_text = at > 2000 && at < 4096;
    if ((sound[at] == 0 && at % 4096 > 100) || (is_schema_text && at % 7 != 0)) continue;
    std::string damaged = sound;
    damaged[at] ^= 0x10;
    overwrite(file, damaged);
    Store reopened(file);
    try {
      if (const std::optional<std::string> found = binary_under(reopened, "key")) {
        ASSERT_EQ(found, noise("key", 100)) << at;
        continue;
      }
    } catch (const CacheError& error) {
      // Nothing tells a flipped version from a newer one.
      if (error.cause() == CacheError::Cause::foreign && at >= 60 && at < 64) continue;
    }
    ++misses;
    try {
      put(reopened, "key");
    } catch (const CacheError& error) {
      ASSERT_TRUE(error.cause() == CacheError::Cause::damage && reopened.set_aside()) << at << error.what();
      put(reopened, "key");
    }
    ASSERT_EQ(binary_under(reopened, "key"), noise("key", 100)) << at;
  }
  EXPECT_GT(misses, 100);
}

TEST_F(Storing, NoFlippedByteOfABundleGivesWrongContent) {
  put(store, "key");
  cache::BundleWriter writer;
  cache::for_each_blob(store, {*store.find_plan("key")},
                       [&](const auto& plans, const Blob* blob) { writer.add(plans, blob); });
  const std::string sound = std::move(writer).finish();
  std::size_t hits = 0;
  for (std::size_t at = 0; at < sound.size(); ++at) {
    std::string damaged = sound;
    damaged[at] ^= 0x10;
    cache::Bundle bundle(cache::Bundle::Image{damaged});
    try {
      const std::optional<std::string> found = binary_under(bundle, "key");
      ASSERT_TRUE(!found || found == noise("key", 100)) << at;
      hits += found ? 1 : 0;
    } catch (const CacheError&) {
      // A refusal is as right as a miss.
    }
  }
  EXPECT_THAT(hits, testing::AllOf(testing::Gt(100), testing::Lt(sound.size() - 100)));
}

TEST_F(Storing, AFileThatTurnsForeignWhileOpenIsNotChanged) {
  put(store, "key");
  for (const auto& [change, cause] : {std::pair("PRAGMA user_version = 2", "version 2"),
                                      std::pair("PRAGMA application_id = 0", "not a Kiln cache")}) {
    cache::Database(file, cache::Database::Access::write).execute(change);
    const std::string before = content_of(file);
    EXPECT_THAT([&] { put(store, "other"); }, ThrowsMessage<CacheError>(HasSubstr(cause)));
    EXPECT_EQ(content_of(file), before);
  }
  EXPECT_FALSE(store.set_aside());
}

TEST_F(Storing, TheFolderMayBeDeletedWhileItIsOpen) {
  put(store, "old");
  std::filesystem::remove_all(file.parent_path());
  EXPECT_FALSE(store.find_plan("old"));
  put(store, "new");
  Store other(file);
  EXPECT_THAT(keys_in(other), ElementsAre("new"));
}

TEST_F(Storing, ManyConnectionsCanCreateOneFile) {
  std::vector<std::thread> writers(16);
  for (std::size_t i = 0; i < writers.size(); ++i) {
    writers[i] = std::thread([this, i] {
      Store own(file);
      EXPECT_NO_THROW(put(own, std::to_string(i)));
    });
  }
  for (std::thread& writer : writers) writer.join();
  EXPECT_EQ(store.totals().blobs, 16);
}

TEST_F(Storing, EvictionGoesByUseSparesPinsAndShrinksTheFile) {
  constexpr std::uint64_t cap = 480'000;
  Store capped(file, {cap});
  for (const std::string key : {"pinned", "used again", "old", "young"})
    put(capped, key, 100'000, key == "pinned");
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  capped.touch("used again");
  put(capped, "new", 100'000);
  EXPECT_THAT(keys_in(capped), ElementsAre("pinned", "used again", "young", "new"));
  EXPECT_LE(std::filesystem::file_size(file), cap);
  Store(file, {0}).prune();
  EXPECT_THAT(keys_in(capped), ElementsAre("pinned"));
  EXPECT_LE(std::filesystem::file_size(file), 160'000);
}

TEST_F(Storing, ARebuiltPlanKeepsItsPinAndDropsItsOldBlob) {
  put(store, "key", 100, true);
  put(store, "key", 200);
  EXPECT_EQ(store.totals().pinned, 1);
  EXPECT_EQ(store.totals().blobs, 1);
  EXPECT_EQ(binary_under(store, "key"), noise("key", 200));
}

TEST(Lease, HasOneHolderAndEndsWithIt) {
  const ScratchFolder folder;
  cache::Leases second(folder / "leases");
  cache::LeaseWatch watch(folder / "leases", "key");
  {
    cache::Leases first(folder / "leases");
    EXPECT_TRUE(first.take("key"));
    EXPECT_FALSE(second.take("key"));
    EXPECT_TRUE(second.take("other"));
    EXPECT_EQ(watch.poll(), cache::LeaseWatch::State::held);
  }
  EXPECT_EQ(watch.poll(), cache::LeaseWatch::State::free);
  EXPECT_TRUE(second.take("key"));
}

TEST(CrashMarks, ALoadThatGoesOnOrHasEndedIsNoCrash) {
  const ScratchFolder folder;
  const cache::CrashMarks onlooker(folder / "leases", "key");
  {
    cache::CrashMarks loading(folder / "leases", "key");
    loading.mark();
    EXPECT_THAT(content_of(folder / "leases"), HasSubstr("key"));
    EXPECT_FALSE(onlooker.has_crashed());
  }
  EXPECT_FALSE(onlooker.has_crashed());
}

}  // namespace
}  // namespace kiln::test
