// Ops, descriptors and manifests.
#include "runtime/bindings/c/boundary.h"
#include "runtime/bindings/c/handles.h"

namespace kiln::c {
namespace {

using Types = std::vector<TensorType>;

std::vector<kiln_descriptor*> addresses_of(std::vector<kiln_descriptor>& descriptors) {
  std::vector<kiln_descriptor*> addresses(descriptors.size());
  std::ranges::transform(descriptors, addresses.begin(), [](kiln_descriptor& each) { return &each; });
  return addresses;
}

kiln_type type_at(const Types& types, std::size_t index, const char* role) {
  if (index >= types.size()) refuse("there is no {} {}: the op has {}", role, index, types.size());
  return to_c(types[index]);
}

const char* dim_name(const Types& types, std::size_t index, std::size_t axis) {
  if (index >= types.size() || axis >= types[index].names.size()) return nullptr;
  const std::string& name = types[index].names[axis];
  return name.empty() ? nullptr : name.c_str();
}

}  // namespace
}  // namespace kiln::c

using namespace kiln::c;

struct kiln_manifest {
  std::vector<kiln_descriptor> descriptors;
  std::vector<kiln_descriptor*> addresses = addresses_of(descriptors);
};

kiln_status kiln_op_parse(const char* json, size_t bytes, kiln_op** op) {
  return give(op, "op", [&] { return kiln::Op::parse(text_of(json, bytes, "json")); });
}

void kiln_op_release(kiln_op* op) {
  delete op;
}

kiln_status kiln_validate(const char* json, size_t bytes) {
  return guarded([&] { kiln::Descriptor::parse(text_of(json, bytes, "json")); });
}

kiln_status kiln_descriptor_parse(const char* json, size_t bytes, kiln_descriptor** descriptor) {
  return give(descriptor, "descriptor",
              [&] { return kiln::Descriptor::parse(text_of(json, bytes, "json")); });
}

kiln_status kiln_descriptor_of(const kiln_op* op, const kiln_type* inputs, size_t input_count,
                               kiln_descriptor** descriptor) {
  return give(descriptor, "descriptor", [&] {
    return kiln::Descriptor::of(required(op, "op").value, from_c(inputs, input_count, "inputs"));
  });
}

kiln_status kiln_descriptor_with_outputs(const kiln_descriptor* descriptor, const kiln_type* outputs,
                                         size_t output_count, kiln_descriptor** result) {
  return give(result, "result", [&] {
    return required(descriptor, "descriptor").value.with_outputs(from_c(outputs, output_count, "outputs"));
  });
}

kiln_status kiln_descriptor_bind(const kiln_descriptor* descriptor, const kiln_size* sizes, size_t size_count,
                                 kiln_descriptor** result) {
  return give(result, "result",
              [&] { return required(descriptor, "descriptor").value.bind(from_c(sizes, size_count)); });
}

void kiln_descriptor_release(kiln_descriptor* descriptor) {
  delete descriptor;
}

const char* kiln_descriptor_type(const kiln_descriptor* descriptor) {
  return descriptor != nullptr ? descriptor->value.type().c_str() : nullptr;
}

const char* kiln_descriptor_json(const kiln_descriptor* descriptor) {
  return descriptor != nullptr ? descriptor->value.json().c_str() : nullptr;
}

size_t kiln_descriptor_input_count(const kiln_descriptor* descriptor) {
  return descriptor != nullptr ? descriptor->value.inputs().size() : 0;
}

size_t kiln_descriptor_output_count(const kiln_descriptor* descriptor) {
  return descriptor != nullptr ? descriptor->value.outputs().size() : 0;
}

kiln_status kiln_descriptor_input(const kiln_descriptor* descriptor, size_t index, kiln_type* type) {
  return guarded([&] {
    required(type, "type") = type_at(required(descriptor, "descriptor").value.inputs(), index, "input");
  });
}

kiln_status kiln_descriptor_output(const kiln_descriptor* descriptor, size_t index, kiln_type* type) {
  return guarded([&] {
    required(type, "type") = type_at(required(descriptor, "descriptor").value.outputs(), index, "output");
  });
}

const char* kiln_descriptor_input_dim_name(const kiln_descriptor* descriptor, size_t index, size_t axis) {
  return descriptor != nullptr ? dim_name(descriptor->value.inputs(), index, axis) : nullptr;
}

const char* kiln_descriptor_output_dim_name(const kiln_descriptor* descriptor, size_t index, size_t axis) {
  return descriptor != nullptr ? dim_name(descriptor->value.outputs(), index, axis) : nullptr;
}

size_t kiln_descriptor_name_count(const kiln_descriptor* descriptor) {
  return descriptor != nullptr ? descriptor->value.names().size() : 0;
}

const char* kiln_descriptor_name(const kiln_descriptor* descriptor, size_t index) {
  return index < kiln_descriptor_name_count(descriptor) ? descriptor->value.names()[index].c_str() : nullptr;
}

kiln_status kiln_descriptor_sizes_of(const kiln_descriptor* descriptor, const kiln_type* inputs,
                                     size_t input_count, kiln_size* sizes, size_t size_count) {
  return guarded([&] {
    const kiln::Descriptor& op = required(descriptor, "descriptor").value;
    check_room("sizes", array_of(sizes, size_count, "sizes").size(), op.names().size());
    const kiln::Sizes values = op.sizes_of(from_c(inputs, input_count, "inputs"));
    for (size_t i = 0; i < size_count; ++i) sizes[i] = {op.names()[i].c_str(), values.at(op.names()[i])};
  });
}

kiln_status kiln_manifest_parse(const char* text, size_t bytes, kiln_manifest** manifest) {
  return give(manifest, "manifest", [&] {
    std::vector<kiln_descriptor> descriptors;
    for (kiln::Descriptor& descriptor : kiln::parse_manifest(text_of(text, bytes, "text")))
      descriptors.push_back({std::move(descriptor)});
    return descriptors;
  });
}

void kiln_manifest_release(kiln_manifest* manifest) {
  delete manifest;
}

size_t kiln_manifest_count(const kiln_manifest* manifest) {
  return manifest != nullptr ? manifest->addresses.size() : 0;
}

kiln_descriptor* const* kiln_manifest_descriptors(const kiln_manifest* manifest) {
  return manifest != nullptr ? manifest->addresses.data() : nullptr;
}
