#pragma once

#include <map>
#include <string>
#include <vector>

#include <kiln/descriptor.h>

#include "tools/common/model_arguments.h"

#include "generator/ops/ops.h"

namespace kiln::tools {

/// A descriptor as it is written on the command line.
struct DescriptorFlags {
  ModelArguments model;
  std::string subject;                            ///< An op's name, a file, or `-`.
  std::map<std::string, std::string> attributes;  ///< By JSON key. Empty ones were not given.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

/// Whether the flag needs no value.
bool is_switch(std::string_view key);

/// Those of all ops.
std::vector<const Attribute*> attributes_named(std::string_view key);

/// Only a model may have several.
std::vector<Descriptor> to_descriptors(const DescriptorFlags& flags);

}  // namespace kiln::tools
