// A bundle, and the plans and binaries in it.
#include "cache/bundle.h"

#include <array>

#include <fmt/format.h>

#include "cache/digest.h"
#include "generator/generate.h"
#include "runtime/caching/tuning_record.h"
#include "tests/fuzz/json_mutation.h"
#include "tests/fuzz/target.h"
#include "tests/support/scratch_folder.h"

namespace kiln::fuzz {
namespace {

using cache::Blob;
using cache::Bundle;
using cache::CachedProgram;
using cache::CacheError;
using cache::PlanEntry;

/// A digest stands in for the signature, so that mutants can be signed.
cache::Seal seal_of(const PlanEntry& entry, const Blob* /*blob*/) {
  return {entry.blob_key, 0, "signer", entry.checksum()};
}

class DigestInspector final : public cache::SealChecker {
  static void pass_if(bool is_sealed) {
    if (!is_sealed) throw CacheError("it is not sealed", CacheError::Cause::bad_entry);
  }
  void check(const PlanEntry& entry, const cache::Seal& seal) const override {
    pass_if(seal.signature == entry.checksum());
  }
  void check(const Blob& blob, const cache::Seal& seal) const override {
    pass_if(seal.binary_sha256 == blob.key);
  }
};

/// Whether `action` returns. It may only throw what the users of a bundle catch.
template <typename Action>
bool is_read(const Action& action) {
  try {
    action();
    return true;
  } catch (const CacheError& error) {
    require(*error.what() != '\0', "a refusal has a message");
    return false;
  }
}

std::string image_of(const std::vector<CachedProgram>& programs, bool is_sealed) {
  cache::BundleWriter writer(is_sealed ? cache::Sealer(seal_of) : nullptr);
  for (const CachedProgram& cached : programs)
    writer.add(cached.plans, cached.blob ? &*cached.blob : nullptr);
  return std::move(writer).finish();
}

/// What an import would copy.
std::vector<CachedProgram> parcels_in(Bundle& bundle) {
  std::vector<PlanEntry> plans;
  for (cache::ListedPlan& plan : bundle.list()) plans.push_back(std::move(plan.entry));
  std::vector<CachedProgram> programs;
  cache::for_each_blob(bundle, plans, [&](const std::vector<PlanEntry>& users, const Blob* blob) {
    programs.push_back({users, blob != nullptr ? std::optional(*blob) : std::nullopt});
  });
  return programs;
}

CachedProgram parcel_of(const char* json) {
  const Descriptor descriptor = Descriptor::parse(json);
  const Generated generated = generate(descriptor, named_targets().front());
  const std::string key = cache::digest({json});
  const std::string plan = detail::with_tuning(to_json(generated.plan), {parse_schedules("group=64"), 2, 1});
  CachedProgram cached{{{key, descriptor.json(), "device", kernel_abi_version, "", plan, key}}, {}};
  if (generated.plan.launches.empty()) return cached;
  cached.blob = Blob::pack(generated.source);
  cached.plans[0].blob_key = cached.blob->key;
  return cached;
}

std::vector<std::string> bundle_seeds() {
  const std::vector<CachedProgram> programs{
      parcel_of(R"({"type":"reduce_max","dims":["a","b + 1"],"dtype":"f32"})"),
      parcel_of(R"({"type":"gather","inputs":[{"dtype":"u8","dims":[9,4]},{"dtype":"i32","dims":[2]}]})"),
      parcel_of(R"({"type":"neg","dims":[0],"dtype":"f32"})")};
  return {image_of(programs, true), image_of({programs[0]}, false), image_of({programs[1]}, true)};
}

/// Writes the bundle anew, so that its checksums and seals are right.
std::string with_changed_entry(const std::string& image, Mutator& mutator) {
  Bundle bundle(Bundle::Image{image});
  std::vector<CachedProgram> programs = parcels_in(bundle);
  if (programs.empty()) return mutator.donor();
  CachedProgram& cached = mutator.pick(programs);
  PlanEntry& entry = mutator.pick(cached.plans);
  if (cached.blob && mutator.one_in(3)) {
    std::string& bytes = cached.blob->bytes;
    constexpr std::size_t frame_header = 10;
    if (mutator.one_in(4)) {
      bytes = Blob::pack(mutator.bytes(entry.plan)).bytes;
    } else {
      const std::size_t reach = mutator.one_in(2) ? frame_header : bytes.size();
      bytes.replace(0, reach, mutator.bytes(bytes.substr(0, reach)));
    }
    cached.blob->key = cache::digest({bytes});
    for (PlanEntry& user : cached.plans) user.blob_key = cached.blob->key;
  } else if (mutator.one_in(4)) {
    PlanEntry twin = entry;
    const std::array texts{&twin.key, &twin.descriptor, &twin.device, &twin.code_key, &twin.blob_key};
    std::string& text = *mutator.pick(texts);
    text = mutator.one_in(4) ? "" : mutator.bytes(text);
    cached.plans.push_back(std::move(twin));
  } else {
    entry.plan = mutate_json(entry.plan, programs.front().plans.front().plan, mutator);
  }
  return image_of(programs, mutator.one_in(2));
}

/// As someone might with SQLite's shell: the file stays sound, but its tables are not Kiln's.
std::string with_changed_table(const std::string& image, Mutator& mutator) {
  using Column = std::pair<const char*, const char*>;
  static constexpr std::array<Column, 8> columns{{{"plans", "key"},
                                                  {"plans", "plan"},
                                                  {"plans", "abi"},
                                                  {"plans", "blob_key"},
                                                  {"blobs", "key"},
                                                  {"blobs", "bytes"},
                                                  {"seals", "key"},
                                                  {"seals", "signature"}}};
  static constexpr std::array values{"NULL",  "''",  "x''",     "-1",
                                     "1e300", "key", "x'00ff'", "CAST(key AS BLOB)"};
  static constexpr std::array changes{
      "UPDATE {0} SET {1} = {2} WHERE rowid = 1",
      "DELETE FROM {0} WHERE rowid = 1",
      "DROP TABLE {0}",
      "ALTER TABLE {0} DROP COLUMN {1}",
      "ALTER TABLE {0} RENAME COLUMN {1} TO old; ALTER TABLE {0} ADD COLUMN {1} AS ({2})",
      "ALTER TABLE {0} RENAME COLUMN {1} TO old; ALTER TABLE {0} ADD COLUMN {1} AS (zeroblob(999999999))",
      "ALTER TABLE {0} RENAME TO old; CREATE VIEW {0} AS SELECT * FROM old",
      "ALTER TABLE {0} RENAME TO old; CREATE TABLE {0} AS SELECT old.* FROM old, (VALUES (1), (2))",
      "CREATE INDEX extra ON {0} ({1} COLLATE NOCASE DESC) WHERE {1} IS NOT {2}"};
  static const test::ScratchFolder folder;
  test::overwrite(folder / "bundle", image);
  const auto [table, column] = mutator.pick(columns);
  const char* value = mutator.pick(values);
  cache::Database database(folder / "bundle", cache::Database::Access::write);
  database.limit_values(image.size());
  database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;" +
                   fmt::format(fmt::runtime(mutator.pick(changes)), table, column, value));
  return test::content_of(folder / "bundle");
}

/// The other pages stay in their places.
std::string with_changed_page(std::string image, Mutator& mutator) {
  constexpr std::size_t page = 1024;
  const std::size_t at = mutator.below(image.size() / page + 1) * page;
  // A page starts with its header and the places of its cells.
  const std::size_t length = mutator.one_in(2) ? page : at == 0 ? 128 : 24;
  const std::string old = image.substr(at, length);
  std::string changed = mutator.bytes(old);
  changed.resize(old.size());
  return image.replace(at, length, changed);
}

std::string mutate_bundle(const std::string& image, Mutator& mutator) {
  const std::size_t kind = mutator.below(16);
  try {
    if (kind < 7) return with_changed_entry(image, mutator);
    if (kind < 9) return with_changed_table(image, mutator);
  } catch (const CacheError&) {
    // Only its bytes can still be changed.
  }
  return kind < 15 ? with_changed_page(image, mutator) : mutator.bytes(image);
}

void check_stored_plan(const std::string& text) {
  if (const auto tuning = detail::tuning_in(text)) {
    const std::string hints = to_string(tuning->hints);
    require(to_string(parse_schedules(hints)) == hints, "hints come back as they were written");
  }
  const std::optional<LaunchPlan> plan = parse_launch_plan(text);
  if (!plan) return;
  for (const Launch& launch : plan->launches) {
    require(launch.group_size > 0 && launch.sizes >= 0, "a launch's counts are not negative");
    for (const BufferArgument& buffer : launch.buffers)
      require(buffer.position >= 0 && buffer.element_bytes > 0, "a buffer can be addressed");
  }
  const std::optional<LaunchPlan> again = parse_launch_plan(to_json(*plan));
  require(again && to_json(*again) == to_json(*plan), "a plan comes back as it was written");
}

void check_look_ups(Bundle& bundle, const PlanEntry& entry) {
  const std::optional<PlanEntry> found = bundle.find_plan(entry.key);
  require(!found || found->key == entry.key, "a key finds only its own plan");
  bundle.find_containing(entry.device, entry.abi, {{"type", "dims"}});
  for (const std::string& key : bundle.find_code(entry.code_key)) {
    const std::optional<Blob> blob = bundle.find_blob(key);
    require(!blob || (blob->key == key && blob->is_sound()), "a key finds only its own binary");
    if (blob) blob->unpack();
  }
}

bool check_bundle(const std::string& image) {
  Bundle bundle(Bundle::Image{image});
  Bundle sealed(Bundle::Image{image}, std::make_shared<DigestInspector>());
  is_read([&] { sealed.verify(); });
  bool is_sound = false;
  is_read([&] { is_sound = bundle.verify().empty(); });
  std::vector<CachedProgram> programs;
  const bool is_listed = is_read([&] { programs = parcels_in(bundle); });
  if (!is_listed) return false;
  is_read([&] { bundle.totals(); });

  std::size_t bytes = 0;
  for (const CachedProgram& cached : programs) {
    bytes += cached.bytes();
    for (const PlanEntry& entry : cached.plans) {
      check_stored_plan(entry.plan);
      is_read([&] { check_look_ups(bundle, entry); });
      is_read([&] { check_look_ups(sealed, entry); });
    }
  }
  require(!is_sound || bytes <= image.size(), "a bundle holds no more than its file");
  Bundle copy(Bundle::Image{image_of(programs, false)});
  require(copy.verify().empty(), "a copy of what can be read is sound");
  return is_sound;
}

}  // namespace

FuzzTarget bundle_target() {
  return {
      "bundle",
      bundle_seeds(),
      {"KBdl", "Kiln", "plans", "blobs", "seals", "TEXT", "BLOB", "UNIQUE", "PRIMARY KEY", "WITHOUT ROWID",
       "sizes", "tuning", "workspace", "skeleton=tile;", "items=", "n0", "min(", "\x28\xb5\x2f\xfd\xa0"},
      mutate_bundle,
      check_bundle};
}

}  // namespace kiln::fuzz
