#include "runtime/bindings/python/core/op_descriptors.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <unordered_map>

#include <kiln/graph.h>

#include "runtime/bindings/python/core/gil.h"

namespace kiln::python {
namespace {

std::string_view text_of(PyObject* string) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(string, &size);
  if (text == nullptr) throw nb::python_error();
  return {text, static_cast<std::size_t>(size)};
}

template <typename Number, typename... Format>
void append_number(std::string& text, Number number, Format... format) {
  std::array<char, 32> digits;
  text.append(digits.data(),
              std::to_chars(digits.begin(), digits.end(), number, format...).ptr - digits.data());
}

/// Writes what ops usually hold, many times faster than Python's json does. False for anything else.
bool append_json(std::string& text, PyObject* value, int depth = 0) {
  if (PyUnicode_CheckExact(value)) {
    const std::string_view string = text_of(value);
    text += '"';
    text += string;
    text += '"';
    return std::ranges::none_of(string, [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; });
  }
  if (PyLong_CheckExact(value)) {
    int overflow = 0;
    append_number(text, PyLong_AsLongLongAndOverflow(value, &overflow));
    return overflow == 0;
  }
  if (PyFloat_CheckExact(value)) {
    append_number(text, PyFloat_AS_DOUBLE(value), std::chars_format::scientific);
    return std::isfinite(PyFloat_AS_DOUBLE(value));
  }
  if (value == Py_None || PyBool_Check(value)) {
    text += value == Py_None ? "null" : value == Py_True ? "true" : "false";
    return true;
  }
  if (depth > 2) return false;
  if (PyTuple_CheckExact(value) || PyList_CheckExact(value)) {
    text += '[';
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(value); ++i) {
      if (i > 0) text += ',';
      if (!append_json(text, PySequence_Fast_GET_ITEM(value, i), depth + 1)) return false;
    }
    text += ']';
    return true;
  }
  if (!PyDict_CheckExact(value)) return false;
  text += '{';
  PyObject* key = nullptr;
  PyObject* member = nullptr;
  for (Py_ssize_t place = 0; PyDict_Next(value, &place, &key, &member) != 0;) {
    if (member == Py_None) continue;
    if (text.back() != '{') text += ',';
    if (!append_json(text, key, depth + 1)) return false;
    text += ':';
    if (!append_json(text, member, depth + 1)) return false;
  }
  text += '}';
  return true;
}

template <typename Item>
void append_bytes(std::string& key, const Item* items, std::size_t count = 1) {
  key.append(reinterpret_cast<const char*>(items), count * sizeof(Item));
}

void append_types(std::string& key, List<Tensor> tensors) {
  // No JSON holds this, and no type starts with it.
  key += '\xff';
  for (const Tensor& tensor : tensors) {
    const TensorType& type = tensor.type();
    const std::array<std::uint8_t, 4> head{static_cast<std::uint8_t>(type.dtype),
                                           static_cast<std::uint8_t>(type.dims.size()), !type.strides.empty(),
                                           type.quantization.has_value()};
    append_bytes(key, &head);
    append_bytes(key, type.dims.data(), type.dims.size());
    if (!type.strides.empty()) append_bytes(key, type.strides.data(), type.strides.size());
    if (type.quantization) append_bytes(key, &*type.quantization);
  }
}

/// One graph, so that the casts fuse with the op.
Descriptor with_float_casts(const Op& op, const std::vector<TensorType>& types,
                            List<std::size_t> float_casts) {
  Graph graph;
  std::vector<Graph::Value> values;
  for (const TensorType& type : types) values.push_back(graph.input(type));
  for (const std::size_t place : float_casts)
    values[place] = graph.apply(op::cast(DType::f32), {values[place]});
  for (const Graph::Value& result : graph.apply_all(op, values)) graph.output(result);
  return graph.descriptor();
}

Descriptor describe_op(std::string_view text, List<Tensor> inputs, List<Tensor> outputs,
                       List<std::size_t> float_casts) {
  std::vector<TensorType> types;
  for (const Tensor& input : inputs) types.push_back(input.type());
  const Op op = Op::parse(text);
  Descriptor descriptor =
      float_casts.empty() ? Descriptor::of(op, types) : with_float_casts(op, types, float_casts);
  // Only the strides come from the outputs. A launch refuses whatever else differs.
  types = descriptor.outputs();
  for (std::size_t i = 0; i < std::min(types.size(), outputs.size()); ++i) {
    if (outputs[i].type().dims == types[i].dims) types[i].strides = outputs[i].type().strides;
  }
  return types == descriptor.outputs() ? descriptor : descriptor.with_outputs(types);
}

/// The GIL guards it. It starts afresh when full, as a miss costs only a parse.
class KnownOps {
 public:
  const Descriptor* find(const std::string& key) const {
    const auto found = by_key_.find(key);
    return found == by_key_.end() ? nullptr : &found->second;
  }

  void add(const std::string& key, const Descriptor& descriptor) {
    constexpr std::size_t most_text = std::size_t{1} << 20U;
    if (text_ > most_text) {
      by_key_.clear();
      text_ = 0;
    }
    if (by_key_.emplace(key, descriptor).second) text_ += descriptor.json().size();
  }

 private:
  std::unordered_map<std::string, Descriptor> by_key_;
  std::size_t text_ = 0;
};

}  // namespace

std::optional<Descriptor> descriptor_for(nb::handle op, List<Tensor> inputs, List<Tensor> outputs,
                                         List<std::size_t> float_casts) {
  static KnownOps known;
  static std::string key;  // It keeps its room. Nothing lets go of the GIL while it is in use.
  key.clear();
  if (PyUnicode_Check(op.ptr())) {
    key += text_of(op.ptr());
  } else if (!append_json(key, op.ptr())) {
    return std::nullopt;
  }
  const std::size_t json_size = key.size();
  append_types(key, inputs);
  append_types(key, outputs);
  if (!float_casts.empty()) append_bytes(key += '\xff', float_casts.data(), float_casts.size());
  if (const Descriptor* found = known.find(key)) return *found;
  const std::string own_key = key;
  Descriptor descriptor = without_gil([&] {
    return describe_op({own_key.data(), json_size}, inputs, outputs, float_casts);
  });
  known.add(own_key, descriptor);
  return descriptor;
}

}  // namespace kiln::python
