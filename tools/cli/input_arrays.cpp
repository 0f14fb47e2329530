#include "tools/cli/input_arrays.h"

#include <algorithm>
#include <utility>

#include "generator/base/fail.h"
#include "generator/layout/overlap.h"
#include "tools/common/npy.h"

namespace kiln::tools {
namespace {

NpyArray read_array_for(const std::string& path, const TensorType& wanted, std::size_t position) {
  return read_npy(path, [&](const TensorType& held) {
    const TensorType expected{npy_dtype(wanted.dtype), wanted.dims, {}, {}, wanted.names};
    const auto fits = [](std::int64_t given, std::int64_t needed) { return needed < 0 || given == needed; };
    if (held.dtype != expected.dtype || !std::ranges::equal(held.dims, expected.dims, fits)) {
      refuse("wrong {}: it holds {}, and input {} needs {}", held.dtype != expected.dtype ? "dtype" : "dims",
             to_string(held), position, to_string(expected));
    }
  });
}

Tensor upload_array(Runtime& runtime, const TensorType& type, const std::string& bytes,
                    const std::string& path) {
  Tensor tensor = runtime.empty(type);
  runtime.write(tensor, bytes.data(), bytes.size());
  if (overlaps_itself(type) == Overlap::no) return tensor;
  // Strides that repeat elements, as a broadcast does, can hold only an array that repeats them too.
  std::string held(bytes.size(), '\0');
  runtime.read(tensor, held.data(), held.size());
  if (held != bytes)
    refuse("{}: it has different values where the strides of {} share an element", path, to_string(type));
  return tensor;
}

}  // namespace

std::vector<InputArray> read_input_arrays(const Descriptor& descriptor,
                                          const std::vector<std::string>& paths) {
  const std::size_t count = descriptor.inputs().size();
  if (paths.size() != count)
    refuse("this {} needs {} --input {}, not {}", descriptor.type(), count, count == 1 ? "file" : "files",
           paths.size());
  std::vector<InputArray> arrays;
  std::vector<TensorType> types;
  for (std::size_t i = 0; i < count; ++i) {
    const TensorType& wanted = descriptor.inputs()[i];
    NpyArray array = read_array_for(paths[i], wanted, i);
    types.push_back({wanted.dtype, array.type.dims, wanted.strides, wanted.quantization});
    arrays.push_back({types.back(), std::move(array.bytes), paths[i]});
  }
  descriptor.sizes_of(types);
  return arrays;
}

std::vector<Tensor> upload_arrays(Runtime& runtime, std::vector<InputArray> arrays) {
  std::vector<Tensor> tensors;
  tensors.reserve(arrays.size());
  for (InputArray& array : arrays)
    tensors.push_back(upload_array(runtime, array.type, std::exchange(array.bytes, {}), array.source));
  return tensors;
}

}  // namespace kiln::tools
