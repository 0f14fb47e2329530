// Prints the ops' definitions as JSON, from which the build makes the schema, Python's functions and the op
// reference.
#include <array>
#include <iostream>

#include <nlohmann/json.hpp>

#include "generator/ops/ops.h"

namespace kiln {
namespace {

using Listing = nlohmann::ordered_json;

Listing list_attribute(const Attribute& attribute) {
  // In the order of Attribute::Kind.
  constexpr std::array kinds{"flag",  "integer", "integers", "extents", "real",
                             "reals", "element", "choice",   "dtype"};
  const auto plain = []<typename Held>(const Held& held) -> Listing {
    if constexpr (std::is_arithmetic_v<Held> || std::is_same_v<Held, std::string>) return held;
    return nullptr;
  };
  return {{"name", attribute.name},
          {"kind", kinds.at(static_cast<std::size_t>(attribute.kind))},
          {"doc", attribute.doc},
          {"default", std::visit(plain, attribute.fallback)},
          {"choices", attribute.choices},
          {"is_required", attribute.is_required},
          {"least", attribute.least ? Listing(*attribute.least) : Listing()},
          {"most", attribute.most ? Listing(*attribute.most) : Listing()},
          {"longest", attribute.longest}};
}

Listing list_op(const OpDefinition& op, std::string_view group) {
  Listing attributes = Listing::array();
  for (const Attribute& attribute : op.attributes) attributes.push_back(list_attribute(attribute));
  return {{"name", op.name},
          {"group", group},
          {"doc", op.doc},
          {"aliases", op.aliases},
          {"is_core", op.family == OpFamily::core},
          {"is_elementwise", op.family == OpFamily::elementwise},
          {"inputs", op.inputs.names},
          {"optional_inputs", op.inputs.optional},
          {"attributes", attributes}};
}

}  // namespace
}  // namespace kiln

int main() {  // NOLINT(bugprone-exception-escape): an exception fails the build, as it should.
  kiln::Listing ops;
  for (const kiln::OpGroup& group : kiln::op_groups()) {
    for (const kiln::OpDefinition& op : group.ops) ops.push_back(kiln::list_op(op, group.title));
  }
  std::cout << ops.dump(1) << '\n';
}
