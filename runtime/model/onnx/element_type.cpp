#include <algorithm>
#include <array>

#include "generator/base/fail.h"
#include "runtime/model/onnx/model_graph.h"

namespace kiln::importer {
namespace {

// TensorProto.DataType, in the order of DType.
constexpr std::array<ElementType, 13> element_types{9, 2, 3, 4, 5, 12, 6, 13, 7, 10, 16, 1, 11};

}  // namespace

std::string describe_element(ElementType element) {
  if (const std::optional<DType> dtype = find_dtype(element)) return std::string(name_of(*dtype));
  const std::map<ElementType, std::string> names{{0, "unknown"},       {8, "string"},
                                                 {14, "complex64"},    {15, "complex128"},
                                                 {17, "float8e4m3fn"}, {18, "float8e4m3fnuz"},
                                                 {19, "float8e5m2"},   {20, "float8e5m2fnuz"},
                                                 {21, "uint4"},        {22, "int4"},
                                                 {23, "float4e2m1"},   {24, "float8e8m0"},
                                                 {25, "uint2"},        {26, "int2"}};
  const auto found = names.find(element);
  return found != names.end() ? found->second : fmt::to_string(element);
}

std::optional<DType> find_dtype(ElementType element) {
  const auto* found = std::ranges::find(element_types, element);
  if (found == element_types.end()) return std::nullopt;
  return static_cast<DType>(found - element_types.begin());
}

DType dtype_of(ElementType element) {
  const std::optional<DType> dtype = find_dtype(element);
  if (!dtype) fail(ErrorCode::unsupported, "the element type {} is not supported", describe_element(element));
  return *dtype;
}

ElementType element_of(DType dtype) {
  return element_types[static_cast<std::size_t>(dtype)];
}

}  // namespace kiln::importer
