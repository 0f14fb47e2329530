#include <kiln/op.h>

#include <nlohmann/json.hpp>

#include "generator/base/access.h"
#include "generator/json/descriptor_reader.h"
#include "generator/json/spelling.h"

namespace kiln {

Op Op::named(std::string_view type, const Attributes& attributes, std::optional<DType> dtype,
             const std::optional<Quantization>& quantization) {
  OpSpec op(find_op(type, OpPlace::op));
  for (const auto& attribute : attributes)
    std::visit([&](const auto& value) { op.with(attribute.first, value); }, attribute.second);
  return op.with_output(dtype, quantization).finish();
}

Op Op::parse(std::string_view json) {
  return read_op_spec(parse_json(json)).finish();
}

std::string Op::json() const {
  return spell_op(*state_);
}

}  // namespace kiln
