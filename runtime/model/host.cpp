#include "runtime/model/host.h"

#include <algorithm>

#include "runtime/core/plan_state.h"
#include "runtime/cpu/backend.h"

namespace kiln {

std::vector<Bytes> run_on_host(const Descriptor& descriptor, const std::vector<Bytes>& inputs) {
  // A Runtime would read the user's settings, and record these ops in a manifest.
  const std::unique_ptr<detail::Backend> host = cpu::open_backend({.threads = 1});
  std::vector<Tensor> operands;
  for (const TensorType& type : descriptor.inputs()) {
    const std::string_view bytes = inputs[operands.size()].view;
    const bool is_aligned = reinterpret_cast<std::uintptr_t>(bytes.data()) % size_of(type.dtype) == 0;
    const Buffer buffer =
        is_aligned ? host->wrap(const_cast<char*>(bytes.data()), bytes.size()) : host->allocate(bytes.size());
    if (!is_aligned) std::ranges::copy(bytes, static_cast<char*>(buffer.data()));
    operands.emplace_back(buffer, type);
  }
  std::vector<Tensor> outputs;
  std::vector<Bytes> results;
  for (const TensorType& type : descriptor.outputs()) {
    const auto buffer = std::make_shared<const Buffer>(host->allocate(type.span_bytes()));
    outputs.emplace_back(*buffer, type);
    results.push_back({{static_cast<const char*>(buffer->data()), buffer->size()}, buffer});
  }
  detail::make_plan(*host, descriptor, host->build(descriptor, {})).run(operands, outputs).wait();
  return results;
}

}  // namespace kiln
