#pragma once

#include "runtime/model/onnx/network.h"

namespace kiln::provider {

/// Whether the host would take longer over the network's steps than over sending its inputs to a device and
/// fetching its outputs.
bool is_worth_transfers(const importer::Network& network);

}  // namespace kiln::provider
