#pragma once

#include <kiln/op.h>

#include "generator/layout/tensor_spec.h"
#include "generator/ops/ops.h"

namespace kiln {

/// An op with values for its attributes, and what it asks of its outputs. This is what an Op holds.
struct detail::OpSpec {
  explicit OpSpec(const OpDefinition& op) : definition(&op), values(op.attributes.size()) {}
  OpSpec(const char* type) : OpSpec(find_op(type, OpPlace::node)) {}  // NOLINT(google-explicit-constructor)

  std::string_view type() const { return definition->name; }
  /// Where an attribute is in the definition, however it is spelled. Refuses an unknown one.
  std::size_t position_of(std::string_view key) const;

  /// Each sets an attribute, or refuses a value that does not suit it.
  OpSpec& with(std::string_view key, AttributeValue value);
  OpSpec& with(std::string_view key, const DimList& list);
  template <std::integral Number>
  OpSpec& with(std::string_view key, const std::vector<Number>& list) {
    return with(key, Extents(list.begin(), list.end()));
  }
  OpSpec& with(std::string_view key, const std::same_as<Scalar> auto& number) {
    return with(key, as_attribute(number));
  }
  template <typename Enum>
  requires std::is_enum_v<Enum> OpSpec& with(std::string_view key, Enum choice) {
    const std::vector<std::string_view>& names = definition->attributes[position_of(key)].choices;
    const auto position = static_cast<std::size_t>(choice);
    return with(key, std::string(position < names.size() ? names[position] : "invalid"));
  }
  template <typename Value>
  OpSpec& with(std::string_view key, const std::optional<Value>& value) {
    return value ? with(key, *value) : *this;
  }
  /// For options in which an empty list stands for an absent one.
  OpSpec& unless_empty(std::string_view key, const auto& list) {
    return list.empty() ? *this : with(key, list);
  }
  OpSpec& with_output(std::optional<DType> dtype, const std::optional<Quantization>& quantization = {});

  /// The op as a handle. It leaves this one empty.
  Op finish();

  const OpDefinition* definition;
  /// One for each of the definition's attributes.
  std::vector<AttributeValue> values;
  /// None, or one for each output.
  std::vector<TensorSpec> outputs;
  /// That of its axes, if it was given.
  std::optional<DimOrder> order;
};

using detail::OpSpec;

/// Passes each list that may hold formulas to `visit`.
template <typename Spec>
void for_each_extents(Spec& op, const auto& visit) {
  for (std::size_t i = 0; i < op.values.size(); ++i) {
    auto* list = std::get_if<Extents>(&op.values[i]);
    if (list != nullptr && op.definition->attributes[i].kind == Attribute::Kind::extents) visit(*list);
  }
}

}  // namespace kiln
