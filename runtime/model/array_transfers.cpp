#include "runtime/model/array_transfers.h"

#include "runtime/model/host.h"

namespace kiln::model {

detail::SharedMemory* memory_to_share(Runtime& runtime, const TensorType& type) {
  return type.span_bytes() >= detail::SharedMemory::least_bytes ? state_of(runtime).backend->shared_memory()
                                                                : nullptr;
}

Tensor output_for_host(Runtime& runtime, const TensorType& type) {
  detail::SharedMemory* shared = memory_to_share(runtime, type);
  return shared != nullptr ? Tensor(shared->allocate(type.span_bytes()), type) : runtime.empty(type);
}

Array downloaded(Runtime& runtime, const Tensor& tensor) {
  const std::size_t bytes = tensor.type().span_bytes();
  // The CPU back end has written the very memory that is returned.
  if (void* data = tensor.buffer().data())
    return {tensor.type(), data, bytes, std::make_shared<const Buffer>(tensor.buffer())};
  if (detail::SharedMemory* shared = memory_to_share(runtime, tensor.type())) {
    state_of(runtime).backend->keep_order();
    const std::shared_ptr<std::byte> memory = shared->hand_over(tensor);
    return {tensor.type(), memory.get(), bytes, memory};
  }
  const std::shared_ptr<std::byte[]> memory(new std::byte[bytes]);
  runtime.read(tensor, memory.get(), bytes);
  return {tensor.type(), memory.get(), bytes, memory};
}

std::optional<Tensor> in_place(Runtime& runtime, const Array& array) {
  if (runtime.native_queue() == nullptr)
    return host_tensor(*state_of(runtime).backend, array.type(), array.bytes());
  detail::SharedMemory* shared = memory_to_share(runtime, array.type());
  return shared != nullptr ? shared->borrow(array.type(), array.bytes()) : std::nullopt;
}

Tensor uploaded(Runtime& runtime, const Array& array) {
  if (std::optional<Tensor> own = in_place(runtime, array)) return *own;
  Tensor tensor = runtime.empty(array.type());
  runtime.write(tensor, array.data(), array.bytes().size());
  return tensor;
}

}  // namespace kiln::model
