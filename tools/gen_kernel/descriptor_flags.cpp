#include "tools/gen_kernel/descriptor_flags.h"

#include <algorithm>
#include <filesystem>

#include <nlohmann/json.hpp>

#include "generator/base/names.h"
#include "generator/descriptor/state.h"
#include "tools/common/files.h"
#include "tools/common/model_file.h"

namespace kiln::tools {
namespace {

std::vector<std::string> split_at(const std::string& text, std::string_view separators) {
  std::vector<std::string> parts{""};
  for (const char letter : text) {
    if (separators.find(letter) != std::string_view::npos) {
      parts.emplace_back();
    } else if (letter != ' ' && letter != '[' && letter != ']') {
      parts.back() += letter;
    }
  }
  return parts;
}

bool has_x_beside_numeral(const std::string& text) {
  const auto is_numeral = [](char letter) { return letter >= '0' && letter <= '9'; };
  const auto meet = [&](char left, char right) {
    return (left == 'x' && is_numeral(right)) || (is_numeral(left) && right == 'x');
  };
  return std::ranges::adjacent_find(text, meet) != text.end();
}

/// The descriptor's reader takes quoted numbers, so values stay text here and it does the judging.
Json value_of(const std::string& key, const std::string& text) {
  const std::vector<const Attribute*> uses = attributes_named(key);
  if (key != "strides" && (uses.empty() || !std::ranges::all_of(uses, &Attribute::is_list))) return text;
  // A name may have an x of its own.
  const bool has_names =
      text.find_first_not_of("0123456789x,+-. []") != std::string::npos && text != "scalar";
  if (has_names && text.find(',') == std::string::npos && has_x_beside_numeral(text))
    refuse(R"({}: "{}" is not a list of whole numbers; with names, write commas, as in "batch,768")", key,
           text);
  const std::vector<std::string> items = split_at(text, has_names ? "," : "x,");
  return text == "scalar" || items == std::vector<std::string>{""} ? Json::array() : Json(items);
}

/// `f32:64x128:strides=130x1`. An output may leave out the dtype or the dims.
Json tensor_of(const std::string& text) {
  Json tensor = Json::object();
  const std::vector<std::string> parts = split_at(text, ":");
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::size_t equals = parts[i].find('=');
    if (equals == std::string::npos && i > 1)
      refuse("in the tensor \"{}\", expected key=value, found \"{}\"", text, parts[i]);
    const std::string key = equals != std::string::npos ? parts[i].substr(0, equals)
                            : i == 0                    ? "dtype"
                                                        : "dims";
    tensor[key] = value_of(key, parts[i].substr(equals + 1));
  }
  return tensor;
}

}  // namespace

std::vector<const Attribute*> attributes_named(std::string_view key) {
  std::vector<const Attribute*> found;
  for (const OpDefinition* op : all_ops()) {
    for (const Attribute& attribute : op->attributes) {
      if (attribute.name == key) found.push_back(&attribute);
    }
  }
  return found;
}

bool is_switch(std::string_view key) {
  return std::ranges::count(attributes_named(key), Attribute::Kind::flag, &Attribute::kind) > 0;
}

std::vector<Descriptor> to_descriptors(const DescriptorFlags& flags) {
  Json object = Json::object();
  for (const auto& [key, text] : flags.attributes) {
    if (!text.empty()) object[key] = value_of(key, text);
  }
  for (const std::string& input : flags.inputs) object["inputs"].push_back(tensor_of(input));
  for (const std::string& output : flags.outputs) object["outputs"].push_back(tensor_of(output));

  const bool looks_like_file = flags.subject == "-" || flags.subject.find_first_of("./") != std::string::npos;
  if (is_model_path(flags.subject)) {
    if (!object.empty()) refuse("a model cannot be combined with flags that describe an op");
    return ModelFile(flags.subject, flags.model.options()).form().descriptors();
  }
  flags.model.refuse_any();
  if (looks_like_file || (object.empty() && std::filesystem::is_regular_file(flags.subject))) {
    if (!object.empty()) refuse("a descriptor in a file cannot be combined with flags that describe an op");
    return {read_descriptor_file(flags.subject)};
  }
  object["type"] = flags.subject;
  return {read_descriptor(object)};
}

}  // namespace kiln::tools
