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

/// What a model with named dims bakes for a hot size. It folds less than one that was loaded with those dims.
std::optional<Descriptor> hot_descriptor(const ModelFile& file, const Sizes& dims) {
  try {
    const std::optional<model::Form> named = file.general_form();
    if (!named) return std::nullopt;
    const model::Segment& first = named->segments.front();
    Sizes sizes;
    for (const std::string& name : first.hot_names) {
      const auto given = dims.find(dims.contains(name) ? name : file.maker().own_names().at(name));
      if (given == dims.end()) return std::nullopt;
      sizes[name] = given->second;
    }
    return first.descriptor.bind(sizes);
  } catch (const Error&) {
    // These sizes need a form of their own.
    return std::nullopt;
  }
}

std::vector<ManifestEntry> read_whole_model(const std::string& path, const ModelOptions& options,
                                            Baking baking) {
  const ModelFile open(path, {.precision = options.precision, .stateful = options.stateful});
  const auto entries_of = [&](const ModelFile& file, const model::Form& form, const Sizes& baked) {
    std::vector<ManifestEntry> entries;
    for (const Descriptor& descriptor : form.descriptors()) {
      const std::string place = entries.empty() ? path : fmt::format("{}, part {}", path, entries.size() + 1);
      entries.push_back({place, descriptor, "", file.maker().own_names(), path, baked, !entries.empty()});
    }
    return entries;
  };
  if (options.dims.empty()) return entries_of(open, open.form(), {});
  if (const auto named = baking == Baking::where_needed ? open.general_form() : std::nullopt)
    return entries_of(open, *named, {});
  const ModelFile file(path, options);
  std::vector<ManifestEntry> entries = entries_of(file, file.form(), options.dims);
  if (const auto hot = hot_descriptor(open, options.dims);
      hot && hot->json() != entries[0].descriptor->json())
    entries.push_back({path + " at a hot size", hot});
  return entries;
}

std::vector<ManifestEntry> read_model(const std::string& path, const ModelOptions& options, Baking baking) {
  try {
    return read_whole_model(path, options, baking);
  } catch (const Error& error) {
    if ((error.code() != ErrorCode::unsupported && !is_at_limit(error)) ||
        options.precision != Precision::f32 || options.stateful)
      throw;
    warn(fmt::format("only its subgraphs are taken: {}", error.what()));
    return read_subgraphs(path, baking == Baking::always ? options.dims : Sizes{});
  }
}

}  // namespace

std::vector<ManifestEntry> read_manifests(const std::vector<std::string>& paths, const ModelArguments& model,
                                          Baking baking) {
  if (std::ranges::none_of(paths, is_model_path))
    (baking == Baking::always ? model
                              : ModelArguments{.precision = model.precision, .stateful = model.stateful})
        .refuse_any();
  std::vector<ManifestEntry> entries;
  for (const std::string& path : paths) {
    std::ranges::move(is_model_path(path) ? read_model(path, model.options(), baking) : read_manifest(path),
                      std::back_inserter(entries));
  }
  return entries;
}

}  // namespace kiln::tools
