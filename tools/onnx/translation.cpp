#include "tools/onnx/translation.h"

#include <algorithm>

#include "generator/arithmetic.h"
#include "generator/descriptor/dtype.h"
#include "generator/descriptor/names.h"
#include "generator/descriptor/spelling.h"
#include "generator/descriptor/tensor_lists.h"

namespace kiln::importer {

OpText& OpText::add(std::string_view key, std::string_view json) {
  text_ += fmt::format(R"(,"{}":{})", key, json);
  return *this;
}

OpText& OpText::with(std::string_view key, std::int64_t number) {
  return add(key, fmt::to_string(number));
}

OpText& OpText::with(std::string_view key, const Dims& numbers) {
  return add(key, fmt::format("[{}]", fmt::join(numbers, ",")));
}

OpText& OpText::with_number(std::string_view key, const Scalar& number) {
  return add(key, spell(number));
}

OpText& OpText::with_flag(std::string_view key, bool flag) {
  return add(key, flag ? "true" : "false");
}

OpText& OpText::with_word(std::string_view key, std::string_view word) {
  return add(key, fmt::format("\"{}\"", word));
}

OpText& OpText::with_output(DType dtype) {
  return add("output", fmt::format(R"({{"dtype":"{}"}})", name_of(dtype)));
}

ValueId Translation::input(std::size_t position) const {
  if (!has_input(position)) refuse("input {} is missing", position);
  return inputs_[position];
}

Values Translation::all_inputs() const {
  Values all{input(0)};
  while (all.size() < inputs_.size()) all.push_back(input(all.size()));
  return all;
}

bool Translation::wants_output(std::size_t position) const {
  return position < node_.outputs.size() && !node_.outputs[position].empty();
}

std::int64_t Translation::integer(std::string_view name) {
  const auto number = attribute<std::int64_t>(name);
  if (!number) refuse("the attribute \"{}\" is missing", name);
  return *number;
}

std::int64_t Translation::integer(std::string_view name, std::int64_t fallback) {
  return attribute<std::int64_t>(name).value_or(fallback);
}

double Translation::real(std::string_view name, double fallback) {
  return attribute<double>(name).value_or(fallback);
}

std::string Translation::choice(std::string_view name, const std::vector<std::string_view>& supported) {
  std::string word = attribute<std::string>(name).value_or(std::string(supported.front()));
  if (std::ranges::count(supported, word) == 0) leave_out("{}={} is not supported", name, excerpt(word));
  return word;
}

void Translation::require(std::string_view name, std::int64_t supported) {
  if (const std::int64_t number = integer(name, supported); number != supported)
    leave_out("{}={} is not supported", name, number);
}

void Translation::check_attributes_read() const {
  for (const auto& [name, attribute] : node_.attributes) {
    if (!read_.contains(name)) leave_out("the attribute \"{}\" is not supported", excerpt(name));
  }
}

std::vector<Scalar> Translation::baked(std::size_t position) {
  if (!network_.values[input(position)].is_knowable)
    leave_out("input {} fixes a shape or an attribute, but is not known until the model runs", position);
  return network_.elements(input(position));
}

std::vector<Scalar> Translation::baked_list(std::size_t position) {
  if (const std::int64_t count = network_.type(input(position)).element_count(); count > max_tensors)
    refuse("input {} is a list of {} entries, over the limit of {}", position, count, max_tensors);
  return baked(position);
}

void Translation::check_one_element(std::size_t position) const {
  const TensorType type = network_.type(input(position));
  if (type.element_count() != 1)
    refuse("input {} must have one element, but is {}", position, to_string(type));
}

ValueId Translation::scalar_input(std::size_t position) {
  check_one_element(position);
  return reshape(input(position), {});
}

Scalar Translation::baked_scalar(std::size_t position) {
  check_one_element(position);
  return baked(position).front();
}

Dims Translation::baked_integers(std::size_t position) {
  const TensorType type = network_.type(input(position));
  if (!is_integer(type.dtype) || type.dims.size() > 1)
    refuse("input {} must be a list of integers, but is {}", position, to_string(type));
  Dims numbers;
  for (const Scalar& element : baked_list(position)) numbers.push_back(to_integer(element));
  return numbers;
}

std::optional<Dims> Translation::moved_list(std::string_view name, std::int64_t since, std::size_t position) {
  if (!has_input(position)) return opset() < since ? attribute<Dims>(name) : std::nullopt;
  if (opset() < since) refuse("before opset {}, \"{}\" is an attribute and not an input", since, name);
  return baked_integers(position);
}

const Shape& Translation::shape(ValueId id) const {
  const Value& value = network_.values[id];
  if (!value.shape) leave_out("{}", value.shapeless_because);
  return *value.shape;
}

Values Translation::apply_many(const OpText& op, const Values& inputs) {
  std::vector<TensorType> types;
  bool is_knowable = true;
  bool has_f64 = false;
  for (const ValueId id : inputs) {
    has_f64 |= types.emplace_back(network_.type(id)).dtype == DType::f64;
    is_knowable &= network_.values[id].is_knowable;
  }
  const Validation checked = validate(spell_descriptor(op.text(), types));
  if (!checked) {
    // Kiln's limits, such as that on rank, are not ONNX's, so the node may be valid.
    if (has_f64 || checked.message.find("over the limit of") != std::string::npos)
      leave_out("{}", checked.message);
    fail(checked.code, "{}", checked.message);
  }
  Step step{op.text(), inputs, {}};
  for (const TensorType& type : checked.outputs) {
    step.outputs.push_back(network_.add({.shape = Shape{element_of(type.dtype), type.dims},
                                         .step = count_of(network_.steps),
                                         .is_knowable = is_knowable}));
  }
  return network_.steps.emplace_back(std::move(step)).outputs;
}

ValueId Translation::cast(ValueId id, DType dtype) {
  return this->dtype(id) == dtype ? id : apply(OpText("cast").with_output(dtype), {id});
}

ValueId Translation::reshape(ValueId id, const Dims& dims) {
  if (dims.size() > max_rank) leave_out("a rank of {} is above the limit of {}", dims.size(), max_rank);
  return this->dims(id) == dims
             ? id
             : apply(OpText("reshape").with("shape", dims).with_flag("allow_zero", true), {id});
}

ValueId Translation::widen(ValueId id) {
  if (!is_float(dtype(id)) || dtype(id) == DType::f64) leave_out("{} is not supported", name_of(dtype(id)));
  return cast(id, DType::f32);
}

ValueId Translation::reduce(const char* type, ValueId id, const Dims& axes, bool keep_dims) {
  return apply(OpText(type).with("axes", axes).with_flag("keep_dims", keep_dims), {id});
}

ValueId Translation::constant(const Shape& shape, Loader load) {
  return network_.add(
      {.source = Source::constant, .shape = shape, .load = std::move(load), .is_knowable = true});
}

ValueId Translation::list(DType dtype, const std::vector<Scalar>& elements) {
  return constant({element_of(dtype), {std::ssize(elements)}},
                  [bytes = pack_elements(dtype, elements)] { return bytes; });
}

ValueId Translation::filled(DType dtype, const Dims& dims, const Scalar& element) {
  const ValueId id = constant({element_of(dtype), dims}, {});
  Value& value = network_.values[id];
  value.fill = from_bits(dtype, to_bits(dtype, element));
  value.load = [one = pack_elements(dtype, {element}), size = network_.type(id).span_bytes()] {
    std::string bytes;
    bytes.reserve(size);
    while (bytes.size() < size) bytes += one;
    return bytes;
  };
  return id;
}

std::int64_t wrap_axis(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) refuse("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + count : axis;
}

Dims axes_between(std::int64_t first, std::size_t end) {
  Dims axes;
  for (std::int64_t axis = first; std::cmp_less(axis, end); ++axis) axes.push_back(axis);
  return axes;
}

std::int64_t extent_of(const Dims& dims, std::size_t first, std::size_t end) {
  std::int64_t product = 1;
  for (std::size_t axis = first; axis < end; ++axis) {
    if (__builtin_mul_overflow(product, dims[axis], &product))
      refuse("the dims [{}] overflow 63 bits", fmt::join(dims, ", "));
  }
  return product;
}

}  // namespace kiln::importer
