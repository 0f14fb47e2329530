// A bundle is a cache to ship: one compact file that is only ever read, and needs no locks or side files.
#pragma once

#include <filesystem>
#include <mutex>

#include "cache/reader.h"

namespace kiln::cache {

class Bundle final : public Reader {
 public:
  /// The file is opened at first use.
  explicit Bundle(const std::filesystem::path& file) : file_(std::filesystem::absolute(file)) {}
  struct Image {
    std::string bytes;
  };
  explicit Bundle(Image image) : image_(std::move(image.bytes)) {}

  std::string name() const override;
  /// Throws if it cannot be read.
  void open();

 private:
  void scan(const std::function<void(Database&)>& query) override;
  Database connect() const;

  const std::filesystem::path file_;
  const std::string image_;
  std::mutex mutex_;
  std::optional<Database> database_;
};

/// Whether the file bears a bundle's mark.
bool is_bundle(const std::filesystem::path& file);

/// The same entries in the same order give the same bytes.
class BundleWriter {
 public:
  BundleWriter();

  void add(const std::vector<PlanEntry>& plans, const Blob* blob);
  std::string finish() &&;

 private:
  Database database_;
};

}  // namespace kiln::cache
