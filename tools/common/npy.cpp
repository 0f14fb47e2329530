#include "tools/common/npy.h"

#include <algorithm>
#include <charconv>

#include "generator/descriptor/dtype.h"
#include "generator/descriptor/names.h"
#include "generator/fail.h"
#include "generator/layout/tensor_type.h"

namespace kiln::tools {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t none = std::string_view::npos;

/// `f4`, `u1` and so on.
std::string type_code(DType dtype) {
  const char kind = dtype == DType::boolean ? 'b' : name_of(npy_dtype(dtype)).front();
  return fmt::format("{}{}", kind, size_of(dtype));
}

/// The header is a Python dict. Returns the text from the key's value on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  const std::size_t value = colon == none ? none : header.find_first_not_of(' ', colon + 1);
  if (value == none) refuse("the .npy header has no {}", key);
  return header.substr(value);
}

DType read_dtype(std::string_view descr) {
  if (descr.starts_with('[')) refuse("it holds a structured array; save a plain one");
  const std::string_view code = descr.substr(1, descr.find(descr.front(), 1) - 1);
  const std::string_view bare = code.substr(std::min(code.find_first_not_of("<>|="), code.size()));
  if (bare.starts_with('O')) refuse("it holds pickled Python objects; save an array of numbers");
  for (int i = 0; i <= static_cast<int>(DType::f64); ++i) {
    if (const DType dtype = npy_dtype(static_cast<DType>(i)); type_code(dtype) == bare) return dtype;
  }
  refuse("its dtype \"{}\" is not one of Kiln's{}", excerpt(code),
         bare == "V2" ? "; save bf16 as uint16" : "");
}

std::vector<std::int64_t> read_shape(std::string_view shape) {
  if (!shape.starts_with('(') || shape.find(')') == none) refuse("the .npy header's shape is not a tuple");
  shape = shape.substr(1, shape.find(')') - 1);
  std::vector<std::int64_t> dims;
  // Python 2 wrote an L after each number.
  for (std::size_t at = 0; (at = shape.find_first_not_of(" ,L", at)) != none;) {
    const auto [end, error] =
        std::from_chars(shape.data() + at, shape.data() + shape.size(), dims.emplace_back());
    if (error != std::errc())
      refuse("the .npy header's shape \"({})\" is not made of whole numbers", excerpt(shape));
    at = end - shape.data();
  }
  return dims;
}

std::string from_fortran_order(const NpyArray& array) {
  const std::vector<std::int64_t>& dims = array.type.dims;
  const std::vector<std::int64_t> strides = dense_strides(dims);
  const std::size_t size = size_of(array.type.dtype);
  std::string reordered(array.bytes.size(), '\0');
  for (std::int64_t element = 0; element < array.type.element_count(); ++element) {
    std::int64_t rest = element;
    std::int64_t target = 0;
    for (std::size_t axis = 0; axis < dims.size(); rest /= dims[axis++])
      target += rest % dims[axis] * strides[axis];
    array.bytes.copy(&reordered[target * size], size, element * size);
  }
  return reordered;
}

}  // namespace

DType npy_dtype(DType dtype) {
  return dtype == DType::bf16 ? DType::u16 : dtype;
}

NpyArray parse_npy(std::string file) {
  if (file.starts_with("PK")) refuse("it is a zip archive, such as a .npz; give each array as a .npy file");
  if (!file.starts_with(magic)) refuse("it is not a .npy file");
  const auto byte = [&](std::size_t at) -> std::size_t {
    if (at >= file.size()) refuse("it is truncated within its header");
    return static_cast<unsigned char>(file[at]);
  };
  const std::size_t version = byte(magic.size());
  if (version < 1 || version > 3) refuse("it has .npy version {}; versions 1 to 3 are known", version);
  const std::size_t start = version == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t at = start; at-- > 8;) length = length << 8U | byte(at);
  byte(start + length - 1);

  const std::string header = file.substr(start, length);
  const std::string_view descr = value_of(header, "descr");
  const TensorType type = checked_type({read_dtype(descr), read_shape(value_of(header, "shape"))});
  NpyArray array{type, std::move(file.erase(0, start + length))};
  if (array.bytes.size() != type.span_bytes()) {
    refuse("it {}: {} takes {} bytes, and it has {}",
           array.bytes.size() < type.span_bytes() ? "is truncated" : "is too long", to_string(type),
           type.span_bytes(), array.bytes.size());
  }
  if (descr[1] == '>') {
    const int size = bytes_of(type.dtype);
    for (auto element = array.bytes.begin(); element != array.bytes.end(); element += size)
      std::reverse(element, element + size);
  }
  if (value_of(header, "fortran_order").starts_with("True")) array.bytes = from_fortran_order(array);
  return array;
}

std::string npy_header(const TensorType& type) {
  constexpr std::size_t alignment = 64;
  constexpr std::size_t preamble = 10;
  std::string dict = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 size_of(type.dtype) == 1 ? '|' : '<', type_code(type.dtype),
                                 fmt::join(type.dims, ", "), type.dims.size() == 1 ? "," : "");
  dict.append(alignment - 1 - (preamble + dict.size()) % alignment, ' ') += '\n';
  return std::string(magic) +
         std::string{1, 0, static_cast<char>(dict.size() % 256), static_cast<char>(dict.size() / 256)} + dict;
}

}  // namespace kiln::tools
