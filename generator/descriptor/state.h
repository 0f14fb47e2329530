#pragma once

#include <string>
#include <vector>

#include <kiln/descriptor.h>

#include "generator/descriptor/json_text.h"
#include "generator/ir/ir.h"

namespace kiln {

struct Descriptor::State {
  std::string type;
  std::string attributes;  ///< The canonical JSON members, without the tensors.
  std::string json;
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
  ir::Program lowered;

  const ir::Program& program() const { return lowered; }
};

Descriptor read_descriptor(const Json& object);

}  // namespace kiln
