#include <array>

#include <nlohmann/json.hpp>

#include "generator/json/spelling.h"
#include "tools/cli/commands.h"
#include "tools/common/files.h"
#include "tools/common/messages.h"
#include "tools/onnx/onnx.h"

namespace kiln::tools {
namespace {

/// Describes tensors, and writes each constant among them to a file if there is a folder for that.
class TensorLister {
 public:
  TensorLister(std::filesystem::path folder, OutputFiles& files)
      : folder_(std::move(folder)), files_(files) {}

  Json list(const std::vector<importer::TensorUse>& uses) {
    static constexpr std::array sources{"input", "initializer", "constant", "computed", "formulas", "empty"};
    Json tensors = Json::array();
    for (const importer::TensorUse& use : uses) {
      Json tensor{{"name", use.name}, {"source", sources[static_cast<std::size_t>(use.source)]}};
      if (use.type) {
        tensor["dtype"] = name_of(use.type->dtype);
        tensor["dims"] = use.type->dims;
        for (std::size_t axis = 0; axis < use.type->names.size(); ++axis) {
          if (!use.type->names[axis].empty()) tensor["dims"][axis] = use.type->names[axis];
        }
      }
      if (!use.formulas.empty()) tensor["elements"] = Json::parse(spell(use.formulas));
      if (use.fold && !folder_.empty()) tensor["file"] = file_of(use);
      tensors.push_back(std::move(tensor));
    }
    return tensors;
  }

 private:
  /// The files are numbered, as a tensor's name need not be a file's.
  const std::string& file_of(const importer::TensorUse& use) {
    const auto [entry, is_new] =
        written_.emplace(use.value, folder_ / fmt::format("{}.npy", written_.size()));
    if (is_new) {
      const NpyArray array = use.fold();
      std::filesystem::create_directories(folder_);
      files_.write(entry->second, {npy_header(array.type), array.bytes});
    }
    return entry->second;
  }

  std::filesystem::path folder_;
  OutputFiles& files_;
  std::map<importer::ValueId, std::string> written_;
};

Json describe_extraction(const importer::Extraction& extraction, TensorLister& tensors) {
  Json result{{"subgraphs", Json::array()}, {"stages", Json::array()}};
  for (const importer::ExtractedGraph& subgraph : extraction.subgraphs)
    result["subgraphs"].push_back(Json::parse(subgraph.json));
  for (const importer::Stage& stage : extraction.stages) {
    Json& entry = result["stages"].emplace_back();
    if (stage.subgraph) {
      entry["subgraph"] = *stage.subgraph;
    } else {
      entry["left_out"] = stage.reason;
    }
    entry["nodes"] = stage.nodes;
    entry["ops"] = stage.ops;
    entry["inputs"] = tensors.list(stage.inputs);
    entry["outputs"] = tensors.list(stage.outputs);
  }
  result["outputs"] = tensors.list(extraction.outputs);
  result["names"] = extraction.names;
  result["conditions"] = Json::array();
  for (const importer::Condition& condition : extraction.conditions)
    result["conditions"].push_back({{"holds", condition.text}, {"for", condition.node}});
  return result;
}

}  // namespace

int extract_model(const CommonArguments& common, const ExtractArguments& arguments) {
  if (!arguments.constants.empty() && !common.json)
    refuse("--constants needs --json, which tells the tensor that each file holds");
  std::error_code absent;
  if (std::filesystem::equivalent(arguments.path, arguments.output, absent))
    refuse("--output {} is the model itself", arguments.output);
  const importer::Extraction extraction = importer::extract(arguments.path, arguments.model.sizes());
  std::vector<std::string_view> entries;
  entries.reserve(extraction.subgraphs.size());
  for (const importer::ExtractedGraph& subgraph : extraction.subgraphs) entries.emplace_back(subgraph.json);
  const std::string manifest = fmt::format("[\n{}\n]\n", fmt::join(entries, ",\n"));

  OutputFiles files;
  TensorLister tensors(arguments.constants, files);
  const Json description = common.json ? describe_extraction(extraction, tensors) : Json();
  const bool has_output = !arguments.output.empty() && arguments.output != "-";
  if (has_output) files.write(arguments.output, {manifest});
  files.commit();
  if (common.json) {
    print_json(description);
  } else if (!has_output) {
    fmt::print("{}", manifest);
  }
  fmt::print(stderr, "{}", importer::summarize(extraction));
  return 0;
}

}  // namespace kiln::tools
