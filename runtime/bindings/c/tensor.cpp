// Buffers, tensors and transfers.
#include "runtime/bindings/c/boundary.h"
#include "runtime/bindings/c/handles.h"

using namespace kiln::c;

kiln_status kiln_buffer_allocate(kiln_runtime* runtime, size_t bytes, kiln_buffer** buffer) {
  return give(buffer, "buffer", [&] { return required(runtime, "runtime").value.allocate(bytes); });
}

kiln_status kiln_buffer_wrap_native(kiln_runtime* runtime, cl_mem native, kiln_buffer** buffer) {
  return give(buffer, "buffer", [&] { return required(runtime, "runtime").value.wrap(native); });
}

kiln_status kiln_buffer_wrap_host(kiln_runtime* runtime, void* host, size_t bytes, kiln_buffer** buffer) {
  return give(buffer, "buffer", [&] {
    const std::span<char> memory = array_of(static_cast<char*>(host), bytes, "host");
    return required(runtime, "runtime").value.wrap(memory.data(), memory.size());
  });
}

void kiln_buffer_release(kiln_buffer* buffer) {
  delete buffer;
}

size_t kiln_buffer_size(const kiln_buffer* buffer) {
  return buffer != nullptr ? buffer->value.size() : 0;
}

cl_mem kiln_buffer_native(const kiln_buffer* buffer) {
  return buffer != nullptr ? buffer->value.native() : nullptr;
}

void* kiln_buffer_data(const kiln_buffer* buffer) {
  return buffer != nullptr ? buffer->value.data() : nullptr;
}

kiln_status kiln_tensor_create(const kiln_buffer* buffer, const kiln_type* type, size_t offset,
                               kiln_tensor** tensor) {
  return give(tensor, "tensor", [&] {
    return kiln::Tensor(required(buffer, "buffer").value, from_c(required(type, "type")), offset);
  });
}

kiln_status kiln_tensor_empty(kiln_runtime* runtime, const kiln_type* type, kiln_tensor** tensor) {
  return give(tensor, "tensor",
              [&] { return required(runtime, "runtime").value.empty(from_c(required(type, "type"))); });
}

void kiln_tensor_release(kiln_tensor* tensor) {
  delete tensor;
}

const kiln_type* kiln_tensor_type(const kiln_tensor* tensor) {
  return tensor != nullptr ? &tensor->type : nullptr;
}

const kiln_buffer* kiln_tensor_buffer(const kiln_tensor* tensor) {
  return tensor != nullptr ? &tensor->buffer : nullptr;
}

size_t kiln_tensor_offset(const kiln_tensor* tensor) {
  return tensor != nullptr ? tensor->value.offset() : 0;
}

kiln_status kiln_runtime_write(kiln_runtime* runtime, const kiln_tensor* tensor, const void* host,
                               size_t bytes) {
  return guarded(
      [&] { required(runtime, "runtime").value.write(required(tensor, "tensor").value, host, bytes); });
}

kiln_status kiln_runtime_read(kiln_runtime* runtime, const kiln_tensor* tensor, void* host, size_t bytes) {
  return guarded(
      [&] { required(runtime, "runtime").value.read(required(tensor, "tensor").value, host, bytes); });
}

kiln_status kiln_runtime_check_tensor(kiln_runtime* runtime, const kiln_tensor* tensor) {
  return guarded([&] { required(runtime, "runtime").value.check(required(tensor, "tensor").value); });
}

kiln_status kiln_runtime_pending_writes(kiln_runtime* runtime, const kiln_tensor* tensor, kiln_event* event) {
  return guarded([&] {
    required(event, "event").value =
        required(runtime, "runtime").value.pending_writes(required(tensor, "tensor").value);
  });
}

kiln_status kiln_runtime_pending_uses(kiln_runtime* runtime, const kiln_tensor* tensor, kiln_event* event) {
  return guarded([&] {
    required(event, "event").value =
        required(runtime, "runtime").value.pending_uses(required(tensor, "tensor").value);
  });
}

kiln_status kiln_runtime_mark_written(kiln_runtime* runtime, const kiln_tensor* tensor,
                                      const kiln_event* write) {
  return guarded([&] {
    required(runtime, "runtime")
        .value.mark_written(required(tensor, "tensor").value,
                            write != nullptr ? write->value : kiln::Event());
  });
}
