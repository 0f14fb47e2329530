// A bundle is a cache to ship: one compact file that is only ever read, and needs no locks or side files.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>

#include "cache/reader.h"
#include "cache/seal.h"

namespace kiln::cache {

class Bundle final : public Reader {
 public:
  /// The file is opened at first use. With a checker, it gives out only what that lets pass.
  explicit Bundle(const std::filesystem::path& file, std::shared_ptr<const SealChecker> checker = {})
      : file_(std::filesystem::absolute(file)), checker_(std::move(checker)) {}
  struct Image {
    std::string bytes;
  };
  explicit Bundle(Image image, std::shared_ptr<const SealChecker> checker = {})
      : image_(std::move(image.bytes)), checker_(std::move(checker)) {}

  std::string name() const override;
  /// Throws if it cannot be read.
  void open();
  std::vector<std::string> verify() override;

 private:
  void scan(const std::function<void(Database&)>& query) override;
  void admit(Database& database, const PlanEntry& entry) override;
  void admit(Database& database, const Blob& blob) override;
  Database connect() const;

  const std::filesystem::path file_;
  const std::string image_;
  const std::shared_ptr<const SealChecker> checker_;
  std::mutex mutex_;
  std::optional<Database> database_;
  /// Of the plans that have passed, by the keys of their blobs.
  std::map<std::string, Seal> seals_;
};

/// Whether the file bears a bundle's mark.
bool is_bundle(const std::filesystem::path& file);

/// The same entries in the same order give the same bytes.
class BundleWriter {
 public:
  /// With a sealer, each plan is signed.
  explicit BundleWriter(Sealer sealer = {});

  void add(const std::vector<PlanEntry>& plans, const Blob* blob);
  std::string finish() &&;

 private:
  Sealer sealer_;
  Database database_;
};

}  // namespace kiln::cache
