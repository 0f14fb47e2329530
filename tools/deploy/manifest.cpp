#include "tools/deploy/manifest.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "generator/descriptor/state.h"
#include "tools/common/files.h"
#include "tools/common/messages.h"
#include "tools/common/model_file.h"
#include "tools/onnx/onnx.h"

namespace kiln::tools {
namespace {

std::vector<ManifestEntry> read_entries(std::string_view text, const std::string& file) {
  constexpr int most_bad_entries = 1000;
  std::vector<ManifestEntry> entries;
  const auto next_place = [&] { return fmt::format("{}: entry {}", file, entries.size() + 1); };
  std::string first_fault;
  int bad = 0;
  bool has_json = false;
  read_json_list(
      text,
      [&](const Json& entry) {
        has_json |= entry.is_object();
        entries.push_back({next_place(), read_listed_descriptor(entry)});
      },
      [&](const Error& error) {
        if (bad++ == 0) first_fault = fmt::format("entry {}: {}", entries.size() + 1, error.what());
        if (bad > most_bad_entries)
          refuse("its bad entries are over the limit of {}; the first is {}", most_bad_entries, first_fault);
        entries.push_back({next_place(), std::nullopt, error.what()});
      });
  if (entries.empty()) refuse("it has no descriptors");
  if (!has_json) refuse("{}", first_fault);
  return entries;
}

std::vector<ManifestEntry> read_manifest(const std::string& path) {
  return parse_json_file(path, [&](std::string_view text) { return read_entries(text, shown_path(path)); });
}

std::vector<ManifestEntry> read_subgraphs(const std::string& path, const Sizes& dims) {
  const importer::Extraction extraction = importer::extract(path, dims);
  fmt::print(stderr, "{}: {}", path, importer::summarize(extraction));
  std::vector<ManifestEntry> entries;
  entries.reserve(extraction.subgraphs.size());
  for (const importer::ExtractedGraph& subgraph : extraction.subgraphs) {
    entries.push_back(
        {fmt::format("{}: entry {}", path, entries.size() + 1), subgraph.descriptor, "", extraction.names});
  }
  if (entries.empty()) refuse("{}: it has no supported subgraphs", path);
  return entries;
}

std::vector<ManifestEntry> read_model(const std::string& path, const ModelOptions& options) {
  try {
    const ModelFile file(path, options);
    return {{path, file.form().descriptor, "", file.maker().own_names(), path}};
  } catch (const Error& error) {
    if ((error.code() != ErrorCode::unsupported && !is_at_limit(error)) ||
        options.precision != Precision::f32)
      throw;
    warn(fmt::format("only its subgraphs are taken: {}", error.what()));
    return read_subgraphs(path, options.dims);
  }
}

}  // namespace

std::vector<ManifestEntry> read_manifests(const std::vector<std::string>& paths,
                                          const ModelArguments& model) {
  if (std::ranges::none_of(paths, is_model_path)) model.refuse_any();
  std::vector<ManifestEntry> entries;
  for (const std::string& path : paths) {
    std::ranges::move(is_model_path(path) ? read_model(path, model.options()) : read_manifest(path),
                      std::back_inserter(entries));
  }
  return entries;
}

}  // namespace kiln::tools
