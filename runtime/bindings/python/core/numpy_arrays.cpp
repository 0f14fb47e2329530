#include "runtime/bindings/python/core/numpy_arrays.h"

#include <algorithm>
#include <array>

#include <kiln/error.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

namespace kiln::python {
namespace {

// In the order of DType.
constexpr std::array<int, 13> numpy_types{NPY_BOOL,   NPY_UINT8,   NPY_INT8,   NPY_UINT16, NPY_INT16,
                                          NPY_UINT32, NPY_INT32,   NPY_UINT64, NPY_INT64,  NPY_FLOAT16,
                                          NPY_UINT16, NPY_FLOAT32, NPY_FLOAT64};

/// The number that NumPy has given ml_dtypes' bfloat16.
std::optional<int> bf16_number;

std::optional<DType> dtype_of_numpy(int type) {
  if (PyTypeNum_ISUSERDEF(type) && numpy_has_bf16() && type == bf16_number) return DType::bf16;
  if (type == NPY_LONGLONG) return DType::i64;
  if (type == NPY_ULONGLONG) return DType::u64;
  const auto* found = std::ranges::find(numpy_types, type);
  if (found == numpy_types.end()) return std::nullopt;
  return static_cast<DType>(found - numpy_types.begin());
}

/// With no `data`, NumPy allocates it.
nb::object make_array(const TensorType& type, void* data, int flags, Bf16 bf16) {
  if (type.dims.size() > max_rank) {
    throw Error(ErrorCode::invalid_argument, "rank " + std::to_string(type.dims.size()) +
                                                 " is over the limit of " + std::to_string(max_rank));
  }
  std::array<npy_intp, max_rank> dims{};
  std::array<npy_intp, max_rank> strides{};
  std::ranges::copy(type.dims, dims.begin());
  for (std::size_t axis = 0; axis < type.strides.size(); ++axis)
    strides[axis] = type.strides[axis] * size_of(type.dtype);
  const int number = type.dtype == DType::bf16 && bf16 == Bf16::as_itself
                         ? bf16_number.value()
                         : numpy_types[static_cast<std::size_t>(type.dtype)];
  PyObject* array = PyArray_NewFromDescr(
      &PyArray_Type, PyArray_DescrFromType(number), type.dims.size(), dims.data(),
      data == nullptr || type.strides.empty() ? nullptr : strides.data(), data, flags, nullptr);
  if (array == nullptr) throw nb::python_error();
  return nb::steal(array);
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

bool numpy_has_bf16() {
  if (bf16_number) return true;
  const nb::handle package = PyDict_GetItemString(PyImport_GetModuleDict(), "ml_dtypes");
  const nb::object scalar_class = package ? nb::getattr(package, "bfloat16", nb::none()) : nb::none();
  if (scalar_class.is_none()) return false;
  PyArray_Descr* descriptor = PyArray_DescrFromTypeObject(scalar_class.ptr());
  if (descriptor == nullptr) throw nb::python_error();
  bf16_number = descriptor->type_num;
  Py_DECREF(descriptor);
  return true;
}

std::optional<HostView> view_numpy(nb::handle object) {
  if (!PyArray_CheckExact(object.ptr()) && (!PyArray_Check(object.ptr()) || nb::hasattr(object, "mask")))
    return std::nullopt;
  auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
  const std::optional<DType> dtype = dtype_of_numpy(PyArray_TYPE(array));
  if (!dtype || !PyArray_ISNOTSWAPPED(array)) return std::nullopt;
  const std::span<const npy_intp> dims(PyArray_DIMS(array), PyArray_NDIM(array));
  return host_view<npy_intp>(PyArray_DATA(array), *dtype, dims, PyArray_STRIDES(array), size_of(*dtype),
                             PyArray_ISWRITEABLE(array));
}

nb::object scalar_as_array(nb::handle object) {
  if (!PyArray_IsScalar(object.ptr(), Generic)) return nb::borrow(object);
  PyObject* array = PyArray_FromScalar(object.ptr(), nullptr);
  if (array == nullptr) throw nb::python_error();
  return nb::steal(array);
}

nb::object numpy_on(const HostView& view, nb::object owner, Bf16 bf16) {
  if (view.type.element_count() == 0) return numpy_like(view.type, bf16);
  nb::object array = make_array(view.type, view.data, view.is_writable ? NPY_ARRAY_WRITEABLE : 0, bf16);
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), owner.release().ptr()) < 0)
    throw nb::python_error();
  return array;
}

nb::object numpy_like(const TensorType& type, Bf16 bf16) {
  return make_array(type, nullptr, 0, bf16);
}

void* numpy_data(nb::handle array) {
  return PyArray_DATA(reinterpret_cast<PyArrayObject*>(array.ptr()));
}

}  // namespace kiln::python
