#include "runtime/bindings/python/core/dlpack.h"

#include <algorithm>
#include <array>
#include <utility>

#include <kiln/error.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>

#include "runtime/bindings/python/core/gil.h"
#include "runtime/bindings/python/core/numpy_arrays.h"
#include "runtime/bindings/python/core/package.h"

namespace kiln::python {

// The layouts of DLPack 1 that nanobind keeps to itself. Debian 12's dlpack.h predates them.
struct DlpackVersion {
  std::uint32_t major = 1;
  std::uint32_t minor = 0;
};

struct ManagedTensor {
  DlpackVersion version;
  void* context;
  void (*deleter)(ManagedTensor*);
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;
};

struct Exchange {
  DlpackVersion version;
  const void* older;
  const void* allocate;
  int (*share_object)(void* object, ManagedTensor** tensor);
  int (*make_object)(ManagedTensor* tensor, void** object);
  int (*view_object)(void* object, nb::dlpack::dltensor* view);  ///< May be null.
  const void* current_stream;
};

namespace {

/// The tensor is read-only, or a copy.
constexpr std::uint64_t unwritable_flags = 0b11;

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  using enum nb::dlpack::dtype_code;
  // In the order of DType.
  constexpr std::array codes{Bool, UInt, Int, UInt, Int, UInt, Int, UInt, Int, Float, Bfloat, Float, Float};
  return {static_cast<std::uint8_t>(codes[static_cast<std::size_t>(dtype)]),
          static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

std::optional<DType> dtype_of_dlpack(nb::dlpack::dtype given) {
  for (int number = static_cast<int>(DType::f64); number >= 0; --number) {
    if (dlpack_dtype(static_cast<DType>(number)) == given) return static_cast<DType>(number);
  }
  return std::nullopt;
}

bool is_on_host(const nb::dlpack::dltensor& tensor) {
  const int device = tensor.device.device_type;
  return device == nb::device::cpu::value || device == nb::device::cuda_host::value ||
         device == nb::device::rocm_host::value;
}

void* first_element(const nb::dlpack::dltensor& tensor) {
  return tensor.data == nullptr ? nullptr : static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
}

/// `view_object` gives no flags, so this asks for a managed tensor. It may leave a Python error set.
bool may_write(const Exchange& exchange, nb::handle object) {
  ManagedTensor* managed = nullptr;
  if (exchange.share_object(object.ptr(), &managed) != 0) return false;
  const bool result = (managed->flags & unwritable_flags) == 0;
  if (managed->deleter != nullptr) managed->deleter(managed);
  return result;
}

/// Returns a NumPy array and the tensor's dtype, which differ for bf16. The capsule is not marked as used, so
/// it frees the tensor when the array lets go of it.
nb::tuple open_capsule(const nb::capsule& capsule) {
  constexpr const char* versioned = "dltensor_versioned";
  const nb::dlpack::dltensor* tensor = nullptr;
  bool is_writable = false;  // A capsule without a version has no flag for this.
  if (PyCapsule_IsValid(capsule.ptr(), versioned) != 0) {
    const auto& managed = *static_cast<const ManagedTensor*>(capsule.data(versioned));
    if (managed.version.major != 1)
      throw Error(ErrorCode::unsupported, "the tensor is of a DLPack after version 1");
    tensor = &managed.tensor;
    is_writable = (managed.flags & unwritable_flags) == 0;
  } else {
    tensor = static_cast<const nb::dlpack::dltensor*>(capsule.data("dltensor"));
  }
  if (!is_on_host(*tensor)) {
    throw Error(ErrorCode::unsupported, "the tensor is on DLPack's device type " +
                                            std::to_string(tensor->device.device_type) +
                                            "; move it to the CPU");
  }
  const std::optional<DType> dtype = dtype_of_dlpack(tensor->dtype);
  if (!dtype) {
    throw Error(ErrorCode::unsupported, "Kiln has no dtype for DLPack's code " +
                                            std::to_string(tensor->dtype.code) + " with " +
                                            std::to_string(tensor->dtype.bits) + " bits");
  }
  HostView view{first_element(*tensor), {*dtype, {tensor->shape, tensor->shape + tensor->ndim}}, is_writable};
  if (tensor->strides != nullptr) view.type.strides.assign(tensor->strides, tensor->strides + tensor->ndim);
  if (view.data == nullptr && view.type.element_count() != 0)
    throw Error(ErrorCode::invalid_argument, "the tensor has no data");
  return nb::make_tuple(numpy_on(view, capsule), numpy_name(*dtype));
}

/// An object with `__dlpack__` for the array's memory, which it labels with another dtype of the same size.
nb::object dlpack_source(nb::handle array, std::string_view dtype) {
  const HostView view = view_numpy(array).value();
  const std::vector<std::size_t> shape(view.type.dims.begin(), view.type.dims.end());
  const auto make = [&]<typename Array>(std::type_identity<Array>) {
    return nb::cast(Array(view.data, shape.size(), shape.data(), array,
                          view.type.strides.empty() ? nullptr : view.type.strides.data(),
                          dlpack_dtype(parse_dtype(dtype)), nb::device::cpu::value));
  };
  return view.is_writable ? make(std::type_identity<nb::ndarray<nb::array_api>>())
                          : make(std::type_identity<nb::ndarray<nb::array_api, nb::ro>>());
}

}  // namespace

const Exchange* exchange_of(nb::handle object) {
  static nb::handle last_class;
  static const Exchange* last_exchange = nullptr;
  if (object.type().is(last_class)) return last_exchange;
  if (PyFloat_Check(object.ptr()) || PyLong_Check(object.ptr())) return nullptr;
  constexpr const char* name = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(object.type(), "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return nullptr;
  const auto* exchange = static_cast<const Exchange*>(PyCapsule_GetPointer(capsule.ptr(), name));
  if (exchange->version.major != 1 || exchange->view_object == nullptr) return nullptr;
  last_exchange = exchange;
  std::exchange(last_class, object.type().inc_ref()).dec_ref();
  return exchange;
}

std::optional<HostView> view_exchanged(const Exchange& exchange, nb::handle object, bool is_written) {
  // `__dlpack__` refuses a tensor whose gradient would be lost, and the C function does not.
  static const nb::handle requires_grad = PyUnicode_InternFromString("requires_grad");
  if (nb::getattr(object, requires_grad, nb::none()).is(Py_True)) return std::nullopt;
  nb::dlpack::dltensor tensor;
  if ((is_written && !may_write(exchange, object)) || exchange.view_object(object.ptr(), &tensor) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  const std::optional<DType> dtype = dtype_of_dlpack(tensor.dtype);
  if (!dtype || !is_on_host(tensor)) return std::nullopt;
  const std::span<const std::int64_t> dims(tensor.shape, tensor.ndim);
  // PyTorch may only mark a view as negated, and DLPack does not carry the mark. Its mark of a conjugate
  // matters only to complex numbers, which Kiln does not take.
  static const nb::handle is_neg = PyUnicode_InternFromString("is_neg");
  const nb::object method = nb::getattr(object.type(), is_neg, nb::none());
  auto view = host_view<std::int64_t>(first_element(tensor), *dtype, dims, tensor.strides, 1, is_written);
  if (!method.is_none() && call_python(method, {object.ptr()}).is(Py_True)) return std::nullopt;
  return view;
}

nb::object hand_over(const Exchange& exchange, void* data, const TensorType& type, MemoryOwner owner) {
  struct ExportedTensor {
    MemoryOwner owner;
    ManagedTensor managed = {};
    std::array<std::int64_t, max_rank> dims = {};
    std::array<std::int64_t, max_rank> strides = {};
  };
  auto* exported = new ExportedTensor{std::move(owner)};
  std::int64_t step = 1;
  for (std::size_t axis = type.dims.size(); axis-- > 0; step *= std::max<std::int64_t>(type.dims[axis], 1)) {
    exported->dims[axis] = type.dims[axis];
    exported->strides[axis] = type.strides.empty() ? step : type.strides[axis];
  }
  exported->managed.context = exported;
  exported->managed.deleter = [](ManagedTensor* managed) {
    delete static_cast<ExportedTensor*>(managed->context);
  };
  exported->managed.tensor = {data,
                              {nb::device::cpu::value, 0},
                              static_cast<std::int32_t>(type.dims.size()),
                              dlpack_dtype(type.dtype),
                              exported->dims.data(),
                              exported->strides.data()};
  void* object = nullptr;
  if (exchange.make_object(&exported->managed, &object) != 0) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(object));
}

void bind_dlpack(nb::module_& module) {
  module.def("open_capsule", open_capsule);
  module.def("dlpack_source", dlpack_source);
}

}  // namespace kiln::python
