// `kiln cache export` and `import`.
#include "cache/bundle.h"
#include "runtime/core/settings.h"
#include "runtime/remote/tier.h"
#include "tools/common/files.h"
#include "tools/common/program.h"
#include "tools/deploy/cache_access.h"
#include "tools/deploy/transfer.h"

namespace kiln::tools {
namespace {

std::unique_ptr<cache::Bundle> open_given_bundle(const std::string& file, const RuntimeOptions& options) {
  const std::shared_ptr<const cache::SealChecker> checker = detail::bundle_checker(options);
  auto bundle = std::filesystem::is_regular_file(file)
                    ? std::make_unique<cache::Bundle>(file, checker)
                    : std::make_unique<cache::Bundle>(
                          cache::Bundle::Image{read_file(file, std::size_t{1} << 31U)}, checker);
  try {
    bundle->open();
  } catch (const cache::CacheError& error) {
    refuse("cannot import {}: {}", file, error.what());
  }
  return bundle;
}

}  // namespace

int cache_export(const CommonArguments& common, const ExportArguments& arguments) {
  namespace fs = std::filesystem;
  const std::string& file = arguments.file;
  if (file == "-" || (fs::exists(file) && !fs::is_regular_file(file)))
    refuse("a bundle needs a file, which {} is not", file);
  if (fs::exists(file) && fs::file_size(file) > 0 && !cache::is_bundle(file))
    refuse("{} exists and is not a bundle, so it will not be replaced", file);
  cache::BundleWriter writer(detail::bundle_sealer(detail::resolved(common.runtime)));
  const TransferSummary summary =
      gather(common, arguments.selection, "export",
             [&](const auto& plans, const cache::Blob* blob) { writer.add(plans, blob); });

  OutputFiles files;
  files.write(file, {std::move(writer).finish()});
  files.commit();
  // One that anyone can write to would not be trusted.
  std::error_code ignored;
  fs::permissions(file, fs::perms::others_write, fs::perm_options::remove, ignored);
  summary.report(common, "exported", file);
  return 0;
}

int cache_import(const CommonArguments& common, const std::string& file) {
  const std::unique_ptr<cache::Bundle> bundle = open_given_bundle(file, detail::resolved(common.runtime));
  const std::shared_ptr<cache::Store> store = writable_cache(common);
  TransferSummary summary;
  with_file("read", *bundle, [&] {
    cache::Listing listing = bundle->list_all();
    std::vector<cache::PlanEntry> all;
    all.reserve(listing.sound.size());
    for (cache::ListedPlan& plan : listing.sound) all.push_back(std::move(plan.entry));
    bool was_set_aside = false;
    const auto take = [&](const std::vector<cache::PlanEntry>& plans, const cache::Blob* blob) {
      was_set_aside |= store_pinned(*store, plans, blob);
      summary.add(plans, blob);
    };
    summary.damaged = listing.damaged.size() + cache::for_each_blob(*bundle, all, take).size();
    // What had been copied by then went with the damaged file.
    if (was_set_aside) cache::for_each_blob(*bundle, all, take);
  });
  summary.report(common, "imported", file);
  if (summary.damaged == 0) return 0;
  fmt::print(stderr, "kiln: error: {} is damaged; plans left out: {}\n", file, summary.damaged);
  return exit_failed;
}

}  // namespace kiln::tools
