// Carries shapes through the nodes that are left out.
#pragma once

#include "runtime/model/onnx/import.h"

namespace kiln::importer {

/// For ImportOptions::infer_foreign. It tries Kiln's own rules, and then ONNX's.
std::vector<PartialShape> infer_foreign(Translation& t, Network& network, const NamedOperands& operands);

}  // namespace kiln::importer
