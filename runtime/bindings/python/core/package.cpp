#include "runtime/bindings/python/core/package.h"

#include <array>
#include <cstring>

#include <kiln/error.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "runtime/bindings/python/core/gil.h"

namespace kiln::python {
namespace {

const char* name_of_code(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument: return "invalid_argument";
    case ErrorCode::unsupported: return "unsupported";
    case ErrorCode::index_out_of_range: return "index_out_of_range";
    case ErrorCode::device_not_found: return "device_not_found";
    case ErrorCode::device: return "device";
    case ErrorCode::io: return "io";
    case ErrorCode::not_cached: return "not_cached";
    case ErrorCode::cancelled: return "cancelled";
    default: return "internal";
  }
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  nb::object code;
  nb::object message;
  nb::tuple details;
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    code = nb::str(name_of_code(error.code()));
    // It may quote a file's name, which need not be UTF-8.
    message = nb::steal(PyUnicode_DecodeUTF8(error.what(), std::strlen(error.what()), "replace"));
    if (const auto* fault = dynamic_cast<const IndexError*>(&error))
      details = nb::make_tuple(fault->index(), fault->bound());
  }
  const nb::object error = call_python(package.make_error, {code.ptr(), message.ptr(), details.ptr()});
  PyErr_SetObject(error.type().ptr(), error.ptr());
}

}  // namespace

const char* numpy_name(DType dtype) {
  static constexpr std::array names{"bool",   "uint8", "int8",    "uint16",   "int16",   "uint32", "int32",
                                    "uint64", "int64", "float16", "bfloat16", "float32", "float64"};
  return names.at(static_cast<std::size_t>(dtype));
}

DimList dims_from_python(nb::handle shape) {
  DimList dims;
  for (const nb::handle dim : shape)
    dims.push_back(nb::isinstance<nb::str>(dim) ? Dim(nb::cast<std::string>(dim))
                                                : nb::cast<std::int64_t>(dim));
  return dims;
}

TensorType type_from_python(nb::handle type) {
  const DimList dims = dims_from_python(type.attr("shape"));
  TensorType result = TensorType::named(parse_dtype(nb::cast<std::string>(type.attr("dtype"))), dims);
  if (const nb::object strides = type.attr("strides"); !strides.is_none())
    result.strides = nb::cast<std::vector<std::int64_t>>(strides);
  if (const nb::object given = type.attr("quantization"); !given.is_none())
    result.quantization = {nb::cast<float>(given.attr("scale")),
                           nb::cast<std::int32_t>(given.attr("zero_point"))};
  return result;
}

nb::object type_to_python(const TensorType& type) {
  nb::list shape;
  for (std::size_t axis = 0; axis < type.dims.size(); ++axis) {
    const bool is_named = !type.names.empty() && !type.names[axis].empty();
    shape.append(is_named ? nb::cast(type.names[axis]) : nb::cast(type.dims[axis]));
  }
  nb::tuple quantization;
  if (type.quantization)
    quantization = nb::make_tuple(type.quantization->scale, type.quantization->zero_point);
  return call_python(package.make_type, {shape.ptr(), nb::str(numpy_name(type.dtype)).ptr(),
                                         nb::cast(type.strides).ptr(), quantization.ptr()});
}

void bind_package(nb::module_& module) {
  nb::register_exception_translator(translate_error);
  module.def("connect", [](nb::object tensor_class, nb::object make_type, nb::object make_error,
                           nb::object elementwise_ops) {
    package = {tensor_class.release(), make_type.release(), make_error.release(), elementwise_ops.release()};
  });
  module.def("parse_dtype", [](std::string_view name) { return numpy_name(parse_dtype(name)); });
}

}  // namespace kiln::python
