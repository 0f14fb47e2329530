#pragma once

#include <optional>
#include <string>
#include <vector>

#include <kiln/runtime.h>

#include "runtime/core/backend.h"

namespace kiln::tools {

struct Order {
  Descriptor descriptor;
  detail::Tuning tuning = {};
};

struct Product {
  std::optional<Plan> plan;
  std::string error = {};  ///< Why there is no plan.
};

/// Compiles the orders in as few programs as it can.
std::vector<Product> compile_together(const Runtime& runtime, const std::vector<Order>& orders);

}  // namespace kiln::tools
