#include "runtime/reference/ops.h"

#include "generator/json/fields.h"

namespace kiln::reference {

std::size_t Call::axis(int fallback, std::size_t rank) const {
  const int given = attributes.value("axis", fallback);
  return given < 0 ? given + rank : given;
}

std::optional<Scalar> Call::scalar(const char* key) const {
  return Fields(attributes).element(key);
}

TensorType Call::output(DType fallback) const {
  const Json given =
      attributes.contains("outputs") ? attributes["outputs"][0] : attributes.value("output", Json::object());
  TensorType result{given.contains("dtype") ? parse_dtype(given["dtype"].get<std::string>()) : fallback};
  if (given.contains("scale")) result.quantization = {given["scale"], given.value("zero_point", 0)};
  return result;
}

Dims broadcast_dims(Dims a, Dims b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (std::size_t back = 1; back <= b.size(); ++back) {
    if (a[a.size() - back] == 1) a[a.size() - back] = b[b.size() - back];
  }
  return a;
}

Cursor::Cursor(const Dims& own, const Dims& walked) {
  std::size_t step = 1;
  for (std::size_t back = 1; back <= walked.size(); ++back) {
    const std::size_t extent = back <= own.size() ? own[own.size() - back] : 1;
    innermost_first_.push_back(
        {static_cast<std::size_t>(walked[walked.size() - back]), extent == 1 ? 0 : step, 0});
    step *= extent;
  }
}

Alike::Alike(std::vector<const Array*> arrays, bool must_be_bounded) : arrays_(std::move(arrays)) {
  if (!must_be_bounded && std::ranges::all_of(arrays_, &Array::is_exact)) return;
  copies_.reserve(arrays_.size());
  for (const Array*& array : arrays_) {
    if (array->is_exact()) array = &copies_.emplace_back(array->to_bounded());
  }
}

}  // namespace kiln::reference
