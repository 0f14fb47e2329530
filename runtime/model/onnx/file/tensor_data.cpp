#include "runtime/model/onnx/file/tensor_data.h"

#include <algorithm>
#include <charconv>

#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/layout/tensor_type.h"
#include "runtime/model/onnx/file/mapped_file.h"

namespace kiln::importer {
namespace {

namespace fs = std::filesystem;

bool is_inside(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// A model must not be able to read other files of whoever runs it.
fs::path external_file(std::string_view location, const Origin& origin) {
  if (origin.folder.empty())
    refuse("it lies in the file {}, so a model that is given as bytes needs a data_folder", location);
  if (!is_inside((origin.folder / location).lexically_normal(), origin.folder))
    refuse("its data file {} is outside the model's folder", location);
  std::error_code error;
  fs::path file = fs::canonical(origin.folder / location, error);
  if (error) refuse("cannot read its data file {}: {}", location, error.message());
  if (!is_inside(file, origin.folder) && file.parent_path() != origin.target_folder)
    refuse("its data file {} links to a place outside the model's folder", location);
  return file;
}

std::uint64_t byte_count(std::string_view key, std::string_view text) {
  std::uint64_t count = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || stop != text.data() + text.size())
    refuse("its {} is \"{}\", not a number", key, excerpt(text));
  return count;
}

Bytes read_external(const proto::Message& tensor, std::size_t size, const Origin& origin) {
  std::string_view location;
  std::uint64_t offset = 0;
  for (const std::string_view entry : tensor.all(proto::tensor::external_data)) {
    const std::string_view key = proto::Message(entry).text(proto::entry::key);
    const std::string_view value = proto::Message(entry).text(proto::entry::value);
    if (key == "location") location = value;
    if (key == "offset") offset = byte_count(key, value);
    if (key == "length" && byte_count(key, value) != size)
      refuse("its length is {} bytes, but its dims need {}", value, size);
  }
  const fs::path path = external_file(location, origin);
  Bytes file = with_context(fmt::format("its data file {}", location), [&] { return map_file(path); });
  const std::size_t held = file.view.size();
  if (offset > held || size > held - offset)
    refuse("it needs {} bytes from offset {} of {}, which has only {}", size, offset, location, held);
  return {file.view.substr(offset, size), std::move(file.owner)};
}

/// Narrow types lie in the low bytes of wider numbers.
template <typename Number>
Bytes pack_field(const std::vector<Number>& numbers, DType dtype) {
  std::string bytes;
  for (const Number& number : numbers) bytes.append(reinterpret_cast<const char*>(&number), size_of(dtype));
  return Bytes::of(std::move(bytes));
}

Bytes read_own_field(const proto::Message& tensor, DType dtype, const Origin& origin) {
  if (const std::string_view raw = tensor.text(proto::tensor::raw_data); !raw.empty())
    return origin.is_mapped ? transient_part(origin.file, raw) : Bytes{raw};
  switch (dtype) {
    case DType::f32: return pack_field(tensor.floats(proto::tensor::float_data), dtype);
    case DType::f64: return pack_field(tensor.doubles(proto::tensor::double_data), dtype);
    case DType::i64: return pack_field(tensor.integers(proto::tensor::int64_data), dtype);
    case DType::u32:
    case DType::u64: return pack_field(tensor.integers(proto::tensor::uint64_data), dtype);
    default: return pack_field(tensor.integers(proto::tensor::int32_data), dtype);
  }
}

}  // namespace

Bytes read_elements(const proto::Message& tensor, const Origin& origin) {
  return with_context(fmt::format("tensor \"{}\"", tensor.text(proto::tensor::name)), [&] {
    try {
      const ElementType element = tensor.integer(proto::tensor::data_type);
      TensorType type = checked_type(TensorType{is_4_bit(element) ? DType::u8 : dtype_of(element),
                                                tensor.integers(proto::tensor::dims)});
      if (is_4_bit(element)) type.dims = {type.element_count() - type.element_count() / 2};
      if (tensor.integer(proto::tensor::data_location) == 1)
        return read_external(tensor, type.span_bytes(), origin);
      Bytes bytes = read_own_field(tensor, type.dtype, origin);
      if (bytes.view.size() != type.span_bytes())
        refuse("it holds {} bytes, but {} needs {}", bytes.view.size(), to_string(type), type.span_bytes());
      return bytes;
    } catch (const protozero::exception&) {
      refuse("its elements are damaged");
    }
  });
}

}  // namespace kiln::importer
