#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <kiln/types.h>

#include "generator/ops/op_spec.h"

namespace kiln::importer {

/// The elements of each output. The CPU back end does the folding, so that a constant gets the value that a
/// kernel would give it.
std::vector<std::string> run_on_host(const OpSpec& op, const std::vector<TensorType>& types,
                                     const std::vector<std::string_view>& inputs);

}  // namespace kiln::importer
