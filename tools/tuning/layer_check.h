#pragma once

#include <kiln/model.h>

#include <functional>
#include <string>

namespace kiln::tools {

/// Runs a model with its own weights on the device and on the CPU back end. Returns nothing if they agree,
/// and else a sentence that names the first layer to differ. `sizes` are for the dims that stay named, and
/// `attempt` runs each step that the driver may crash in.
std::string check_layers(const std::string& path, const ModelOptions& options, const Sizes& sizes,
                         const Runtime& device, const Runtime& cpu,
                         const std::function<void(const std::function<void()>&)>& attempt);

}  // namespace kiln::tools
