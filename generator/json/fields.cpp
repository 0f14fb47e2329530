#include "generator/json/fields.h"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "generator/base/dtype.h"
#include "generator/base/key_path.h"
#include "generator/base/names.h"
#include "generator/extent/formula.h"
#include "generator/json/limits.h"

namespace kiln {
namespace {

/// Numbers may be quoted, which is also the only way to write nan and inf.
std::optional<Scalar> as_number(const Json& value) {
  if (value.is_number_unsigned()) return value.get<std::uint64_t>();
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (value.is_number_float()) return value.get<double>();
  if (!value.is_string()) return std::nullopt;
  std::string_view text = value.get_ref<const std::string&>();
  text = text.substr(0, text.find_last_not_of(' ') + 1);
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return parse_number(text);
}

Scalar any_number(std::string_view key, const Json& value) {
  if (const std::optional<Scalar> number = as_number(value)) return *number;
  refuse_key(key, "{}: expected a number, found {}", key, describe(value));
}

std::int64_t as_integer(std::string_view key, const Json& value) {
  const std::optional<Scalar> number = as_number(value);
  const double* real = number ? std::get_if<double>(&*number) : nullptr;
  if (!number || (real != nullptr && *real != std::trunc(*real)))
    refuse_key(key, "{}: expected a whole number, found {}", key, describe(value));
  try {
    return static_cast<std::int64_t>(to_bits(DType::i64, *number));
  } catch (const Error&) {
    refuse_key(key, "{}: expected a whole number within 63 bits, found {}", key, describe(value));
  }
}

[[noreturn]] void refuse_unknown(std::string_view key, const std::vector<std::string_view>& known) {
  refuse_key(key, "unknown key \"{}\"; {}", excerpt(key), suggestion(key, known));
}

}  // namespace

std::string describe(const Json& value) {
  if (value.is_structured()) return value.is_array() ? "a list" : "an object";
  return excerpt(value.dump(-1, ' ', false, Json::error_handler_t::replace));
}

Fields::Fields(const Json& object) : object_(object) {
  if (!object.is_object()) refuse("expected a JSON object, found {}", describe(object));
}

const Json* Fields::find(std::string_view key) {
  if (std::ranges::count(known_, key) == 0) known_.push_back(key);
  for (const auto& [given, value] : object_.get_ref<const Json::object_t&>()) {
    if (is_same_name(given, key)) return value.is_null() ? nullptr : &value;
  }
  return nullptr;
}

const Json* Fields::find_list(std::string_view key) {
  const Json* value = find(key);
  if (value != nullptr && value->is_array()) at_key(key, [&] { check_list_length(key, value->size()); });
  return value;
}

void Fields::require(std::string_view key) {
  if (has(key)) return;
  for (const auto& [given, value] : object_.get_ref<const Json::object_t&>()) {
    if (!is_known(given) && is_near(given, key)) refuse_unknown(given, {key});
  }
  refuse("\"{}\" is missing", key);
}

std::optional<std::int64_t> Fields::integer(std::string_view key) {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  return as_integer(key, *value);
}

std::optional<std::vector<std::int64_t>> Fields::integers(std::string_view key) {
  const Json* value = find_list(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_array() && !as_number(*value)) {
    refuse_key(key, "{}: expected a list of whole numbers, found {}", key, describe(*value));
  }
  std::vector<std::int64_t> numbers;
  for (const Json& item : *value) numbers.push_back(as_integer(key, item));
  return numbers;
}

std::optional<Extents> Fields::extents(std::string_view key) {
  const Json* value = find_list(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_array()) return extents_of(integers(key).value_or(std::vector<std::int64_t>{}));
  Extents extents;
  for (const Json& item : *value) {
    // "inf" and "nan" are names here.
    const bool is_formula =
        item.is_string() &&
        (!as_number(item) || item.get<std::string>().find_first_of("0123456789") == std::string::npos);
    extents.push_back(is_formula ? within({std::string(key), extents.size()}, key,
                                          [&] { return parse_extent(item.get<std::string>()); })
                                 : as_integer(key, item));
  }
  return extents;
}

std::optional<Scalar> Fields::number(std::string_view key) {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  return any_number(key, *value);
}

std::optional<std::vector<double>> Fields::reals(std::string_view key) {
  const Json* value = find_list(key);
  if (value == nullptr) return std::nullopt;
  const auto real = [key](const Json& item) {
    return std::visit([](auto held) { return static_cast<double>(held); }, any_number(key, item));
  };
  if (!value->is_array()) return std::vector{real(*value)};
  std::vector<double> numbers;
  for (const Json& item : *value) numbers.push_back(real(item));
  return numbers;
}

std::optional<Scalar> Fields::element(std::string_view key) {
  const Json* value = find(key);
  if (value != nullptr && value->is_boolean()) return std::int64_t{value->get<bool>() ? 1 : 0};
  return number(key);
}

std::optional<bool> Fields::flag(std::string_view key) {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  const std::string word = value->is_string() ? lower_case(value->get<std::string>()) : describe(*value);
  if (word == "true" || word == "1" || word == "1.0") return true;
  if (word == "false" || word == "0" || word == "0.0") return false;
  refuse_key(key, "{}: expected true or false, found {}", key, describe(*value));
}

std::optional<std::string> Fields::text(std::string_view key) {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_string()) refuse_key(key, "{}: expected a string, found {}", key, describe(*value));
  return value->get<std::string>();
}

std::optional<std::size_t> Fields::choice(std::string_view key,
                                          const std::vector<std::string_view>& choices) {
  const std::optional<std::string> name = text(key);
  if (!name) return std::nullopt;
  return at_key(key, [&] { return find_name(key, *name, choices); });
}

void Fields::expect(const std::vector<std::string_view>& keys) {
  for (const std::string_view key : keys) {
    if (std::ranges::count(known_, key) == 0) known_.push_back(key);
  }
}

void Fields::refuse_unknown_keys() const {
  for (const auto& [given, value] : object_.get_ref<const Json::object_t&>()) {
    if (!is_known(given)) refuse_unknown(given, known_);
  }
}

bool Fields::is_known(std::string_view given) const {
  return std::ranges::any_of(known_, [given](std::string_view key) { return is_same_name(given, key); });
}

}  // namespace kiln
