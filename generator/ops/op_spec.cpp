#include "generator/ops/op_spec.h"

#include <algorithm>

#include "generator/base/access.h"
#include "generator/base/fail.h"
#include "generator/base/names.h"

namespace kiln {

std::size_t OpSpec::position_of(std::string_view key) const {
  const std::vector<Attribute>& attributes = definition->attributes;
  for (std::size_t i = 0; i < attributes.size(); ++i) {
    if (attributes[i].name == key) return i;
  }
  std::vector<std::string_view> names(attributes.size());
  std::ranges::transform(attributes, names.begin(), &Attribute::name);
  return with_context(type(), [&] { return find_name("key", key, names); });
}

OpSpec& OpSpec::with(std::string_view key, AttributeValue value) {
  const std::size_t position = position_of(key);
  values[position] =
      with_context(type(), [&] { return definition->attributes[position].accept(std::move(value)); });
  return *this;
}

OpSpec& OpSpec::with(std::string_view key, const DimList& list) {
  const Attribute& attribute = definition->attributes[position_of(key)];
  return with(key, with_context(type(), [&] {
                attribute.check_length(list.size());
                return with_context(key, [&] { return read_extents(list); });
              }));
}

OpSpec& OpSpec::with_output(std::optional<DType> dtype, const std::optional<Quantization>& quantization) {
  if (dtype) with_context(type(), [&] { parse_dtype(name_of(*dtype)); });
  if (dtype || quantization) outputs = {{.dtype = dtype, .quantization = quantization}};
  return *this;
}

Op OpSpec::finish() {
  return make_handle<Op>(std::make_shared<const OpSpec>(std::move(*this)));
}

}  // namespace kiln
