#include "tools/common/model_outputs.h"

#include <cmath>

#include <fmt/format.h>

#include "runtime/model/onnx/elements.h"

namespace kiln::tools {

std::optional<std::string> deviation_of(DType dtype, std::string_view actual, std::string_view expected,
                                        double tolerance) {
  constexpr std::size_t piece_bytes = 1 << 16;
  double errors = 0;
  double squares = 0;
  for (std::size_t at = 0; at < expected.size(); at += piece_bytes) {
    const std::vector<Scalar> given = importer::unpack_elements(dtype, actual.substr(at, piece_bytes));
    const std::vector<Scalar> wanted = importer::unpack_elements(dtype, expected.substr(at, piece_bytes));
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const double got = importer::to_double(given[i]);
      const double right = importer::to_double(wanted[i]);
      if (std::isfinite(got) && std::isfinite(right)) {
        errors += (got - right) * (got - right);
        squares += right * right;
      } else if (got != right && !(std::isnan(got) && std::isnan(right))) {
        return fmt::format("it has {} where the CPU back end has {}", got, right);
      }
    }
  }
  if (errors <= tolerance * tolerance * squares) return std::nullopt;
  return fmt::format("it differs from the CPU back end's by {:.2g} of its norm", std::sqrt(errors / squares));
}

double model_tolerance(const std::vector<Descriptor>& descriptors) {
  std::string descriptor;
  for (const Descriptor& each : descriptors) descriptor += each.json();
  const auto has = [&](std::string_view word) { return descriptor.find(word) != std::string_view::npos; };
  return has(R"("quantize")") || has(R"("bf16")") ? 0.1 : has(R"("f16")") ? 0.02 : 1e-3;
}

}  // namespace kiln::tools
