#include "runtime/model/onnx/translation.h"

#include <algorithm>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/descriptor/state.h"
#include "generator/extent/formula.h"
#include "runtime/model/onnx/formulas.h"

namespace kiln::importer {
namespace {

/// Refuses a formula that the extracted graph's text could not hold.
Names attribute_names(const OpSpec& op) {
  Names names;
  for_each_extents(op, [&](const Extents& list) {
    for (const Extent& entry : list) {
      if (!entry.is_fixed()) parse_extent(to_string(entry));
    }
    note_names(list, names);
  });
  return names;
}

}  // namespace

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

void Translation::await(const Names& names, std::string_view what) {
  awaited_ = names;
  leave_out("{} must be a number, but depends on {}; {} fixes that", what, fmt::join(names, " and "),
            dim_flags(names));
}

std::int64_t Translation::number(const Extent& extent, std::string_view what) {
  if (extent.is_fixed()) return extent.number();
  Names names;
  note_names({extent}, names);
  await(names, what);
}

Extent Translation::size_from_data(ValueId id) {
  const Value& value = network_.values[id];
  if (!value.formulas.empty()) return value.formulas.front();
  if (network_.names_data_sizes && (value.reads_input || !value.is_knowable)) {
    Names taken;
    for (const ValueId input : network_.inputs) note_names(dims(input), taken);
    std::string name = fmt::format("size.{}", network_.data_sizes.size());
    while (taken.contains(name)) name += "_";
    network_.data_sizes.push_back({name, id, count_of(network_.nodes)});
    return Extent::named(name);
  }
  if (!value.awaits.empty()) await(value.awaits, "the size of its output");
  if (!value.is_knowable) {
    awaits_inputs_ = value.reads_input;
    leave_out("the size of its output is not known until the model runs");
  }
  return to_integer(network_.elements(id).front());
}

bool Translation::is_computed_data(ValueId id) const {
  const Value& value = network_.values[id];
  return network_.names_data_sizes && value.reads_input && value.source != Source::input;
}

Extents Translation::sizes_in(ValueId list) {
  Extents all;
  if (const int step = network_.values[list].step; step >= 0 && network_.steps[step].op.type() == "concat") {
    for (const ValueId piece : Values(network_.steps[step].inputs))
      std::ranges::copy(sizes_in(piece), std::back_inserter(all));
    return all;
  }
  if (!formulas(list).empty()) return formulas(list);
  const std::int64_t count = number(network_.element_count(list), "the length of a shape");
  check_rank(count);
  const ValueId entries = reshape(cast(list, DType::i64), {count});
  for (std::int64_t i = 0; i < count; ++i) {
    const OpSpec entry = OpSpec("slice").with("starts", Extents{i}).with("ends", Extents{i + 1});
    all.push_back(size_from_data(reshape(apply(entry, {entries}), {})));
  }
  return all;
}

Extents Translation::sizes(std::size_t position) {
  check_integer_list(position);
  return is_computed_data(input(position)) ? sizes_in(input(position)) : baked_extents(position);
}

ValueId Translation::seeds() const {
  if (network_.seeds < 0) leave_out("it is random, which only a whole model can be");
  return network_.seeds;
}

ValueId Translation::stored_bytes(ValueId id) {
  const Value& value = network_.values[id];
  if (!value.data || !is_4_bit(shape(id).element))
    leave_out("{} is supported only in a tensor that the model stores", describe_element(shape(id).element));
  return constant({"", {element_of(DType::u8), {ceil_div(product_of(dims(id)), 2)}}, value.data});
}

void Translation::check_awaits_nothing(std::size_t position) {
  const Names& names = network_.values[input(position)].awaits;
  if (!names.empty()) await(names, fmt::format("each element of input {}", position));
}

void Translation::assume_equal(const Extent& left, const Extent& right) {
  if (!may_equal(left, right)) refuse("the extents {} and {} must be equal", left, right);
  assume_at_most(left, right);
  assume_at_most(right, left);
}

std::vector<Scalar> Translation::baked(std::size_t position) {
  check_awaits_nothing(position);
  if (const Value& value = network_.values[input(position)]; !value.is_knowable) {
    awaits_inputs_ = value.reads_input;
    leave_out("input {} fixes a shape or an attribute, but is not known until the model runs", position);
  }
  return network_.elements(input(position));
}

std::vector<Scalar> Translation::baked_list(std::size_t position) {
  if (const Extent count = network_.element_count(input(position)); surely_below(max_tensors, count))
    refuse("input {} is a list of {} entries, over the limit of {}", position, count, max_tensors);
  return baked(position);
}

void Translation::check_one_element(std::size_t position) {
  const Extent count = network_.element_count(input(position));
  if (!may_equal(count, 1))
    refuse("input {} must have one element, but is {}", position, to_string(network_.type(input(position))));
  assume_equal(count, 1);
}

ValueId Translation::scalar_input(std::size_t position) {
  check_one_element(position);
  return reshape(input(position), {});
}

Scalar Translation::baked_scalar(std::size_t position) {
  check_one_element(position);
  return baked(position).front();
}

void Translation::check_integer_list(std::size_t position) const {
  const TensorType type = network_.type(input(position));
  if (!is_integer(type.dtype) || type.dims.size() > 1)
    refuse("input {} must be a list of integers, but is {}", position, to_string(type));
}

Dims Translation::baked_integers(std::size_t position) {
  check_integer_list(position);
  Dims numbers;
  for (const Scalar& element : baked_list(position)) numbers.push_back(to_integer(element));
  return numbers;
}

Extents Translation::baked_extents(std::size_t position) {
  check_integer_list(position);
  const Extents& known = formulas(input(position));
  return known.empty() ? extents_of(baked_integers(position)) : known;
}

bool Translation::is_moved_attribute(std::string_view name, std::int64_t since, std::size_t position) const {
  if (opset() < since && has_input(position))
    refuse("before opset {}, \"{}\" is an attribute and not an input", since, name);
  return opset() < since;
}

std::optional<Dims> Translation::moved_list(std::string_view name, std::int64_t since, std::size_t position) {
  if (is_moved_attribute(name, since, position)) return attribute<Dims>(name);
  return has_input(position) ? std::optional(baked_integers(position)) : std::nullopt;
}

std::optional<Extents> Translation::moved_extents(std::string_view name, std::int64_t since,
                                                  std::size_t position) {
  if (!is_moved_attribute(name, since, position) && has_input(position)) return baked_extents(position);
  const std::optional<Dims> numbers = moved_list(name, since, position);
  return numbers ? std::optional(extents_of(*numbers)) : std::nullopt;
}

const Shape& Translation::shape(ValueId id) const {
  const Value& value = network_.values[id];
  if (!value.shape) leave_out("{}", value.shapeless_because);
  return *value.shape;
}

flow::Flow Translation::infer(const OpSpec& op, const Values& inputs) const {
  std::vector<ValueType> types;
  bool has_f64 = false;
  for (const ValueId id : inputs)
    has_f64 |= types.emplace_back(read_type(network_.type(id))).dtype == DType::f64;
  try {
    return kiln::infer(op, types);
  } catch (const Error& error) {
    if (has_f64) leave_out("{}", error.what());
    throw;
  }
}

Values Translation::apply_many(const OpSpec& op, const Values& inputs) {
  const flow::Flow inferred = infer(op, inputs);
  for (const Requirement& requirement : inferred.requirements) assume_at_most(0, requirement.slack);
  Step step{op, inputs, {}, attribute_names(op)};
  Value result{.step = count_of(network_.steps), .awaits = step.names};
  bool reads_data = false;
  bool reads_f64 = false;
  for (const ValueId id : inputs) {
    const Value& value = network_.values[id];
    reads_data |= !value.is_knowable && value.awaits.empty();
    result.reads_input |= value.reads_input;
    reads_f64 |= value.stands_for_f64;
    const bool is_read = value.is_stored && value.is_knowable;
    result.stored_bytes =
        std::max(result.stored_bytes, is_read ? network_.type(id).span_bytes() : value.stored_bytes);
    result.awaits.insert(value.awaits.begin(), value.awaits.end());
  }
  result.is_knowable = !reads_data && result.awaits.empty();
  if (reads_data) result.awaits.clear();
  for (const ValueType& type : inferred.outputs) {
    result.shape = Shape{element_of(type.dtype), type.dims};
    result.stands_for_f64 = reads_f64 && type.dtype == DType::f32;
    step.outputs.push_back(network_.add(result));
    network_.forget_if_bulky(step.outputs.back());
  }
  fold_formulas(network_, step);
  return network_.steps.emplace_back(std::move(step)).outputs;
}

ValueId Translation::cast(ValueId id, DType dtype) {
  return this->dtype(id) == dtype ? id : apply(OpSpec("cast").with_output(dtype), {id});
}

ValueId Translation::reshape(ValueId id, const Extents& dims) {
  check_rank(dims.size());
  return this->dims(id) == dims ? id
                                : apply(OpSpec("reshape").with("shape", dims).with("allow_zero", true), {id});
}

ValueId Translation::widen(ValueId id) {
  if (!is_float(dtype(id)) || dtype(id) == DType::f64) leave_out("{} is not supported", name_of(dtype(id)));
  return cast(id, DType::f32);
}

ValueId Translation::reduce(const char* type, ValueId id, const Dims& axes, bool keep_dims) {
  return apply(OpSpec(type).with("axes", axes).with("keep_dims", keep_dims), {id});
}

ValueId Translation::standing_for_f64(ValueId id, bool stands) {
  const ValueId copy = apply("identity", {id});
  network_.values[copy].stands_for_f64 = stands;
  return copy;
}

ValueId Translation::constant(const StoredTensor& tensor) {
  return network_.add({.source = Source::constant,
                       .shape = tensor.shape,
                       .load = loader_of(tensor.data),
                       .data = tensor.data,
                       .is_knowable = true,
                       .is_stored = true});
}

ValueId Translation::constant(DType dtype, const Extents& dims, const std::vector<Scalar>& elements) {
  return network_.add({.source = Source::constant,
                       .shape = Shape{element_of(dtype), dims},
                       .load = [bytes = Bytes::of(pack_elements(dtype, elements))] { return bytes; },
                       .is_knowable = true,
                       .is_stored = true});
}

ValueId Translation::generated(const Shape& shape, Loader load) {
  const ValueId id = network_.add(
      {.source = Source::constant, .shape = shape, .load = std::move(load), .is_knowable = true});
  network_.forget_if_bulky(id);
  return id;
}

ValueId Translation::table(DType dtype, std::int64_t count, std::function<Scalar(std::int64_t)> element) {
  return generated({element_of(dtype), {count}}, [dtype, count, element = std::move(element)] {
    std::string bytes;
    bytes.reserve(count * size_of(dtype));
    for (std::int64_t place = 0; place < count; ++place) append_element(bytes, dtype, element(place));
    return Bytes::of(std::move(bytes));
  });
}

ValueId Translation::list(DType dtype, const std::vector<Scalar>& elements) {
  return generated({element_of(dtype), {std::ssize(elements)}},
                   [bytes = Bytes::of(pack_elements(dtype, elements))] { return bytes; });
}

ValueId Translation::extents(const Extents& dims, Extents elements) {
  Value value{.shape = Shape{element_of(DType::i64), dims}};
  set_formulas(value, std::move(elements));
  value.source = value.is_knowable ? Source::constant : Source::formulas;
  return network_.add(std::move(value));
}

ValueId Translation::positions(const Extent& count) {
  if (count.is_fixed() && count.number() <= longest_table)
    return table(DType::i64, count.number(), [](std::int64_t place) { return place; });
  const Shape shape{element_of(DType::i64), {count}};
  const OpSpec op = OpSpec("iota").with("dims", shape.dims);
  const Names names = attribute_names(op);
  const ValueId id = network_.add({.shape = shape, .step = count_of(network_.steps), .awaits = names});
  network_.steps.push_back({op, {}, {id}, names});
  return id;
}

ValueId Translation::uncast(ValueId id) const {
  const int step = network_.values[id].step;
  const bool is_cast = step >= 0 && network_.steps[step].op.type() == "cast";
  return is_cast ? network_.steps[step].inputs[0] : id;
}

ValueId Translation::filled(DType dtype, const Extents& dims, const Scalar& element) {
  if (!are_fixed(dims)) return apply(OpSpec("broadcast").with("shape", dims), {filled(dtype, {}, element)});
  const ValueId id = generated({element_of(dtype), dims}, {});
  Value& value = network_.values[id];
  value.fill = from_bits(dtype, to_bits(dtype, element));
  value.load = [one = pack_elements(dtype, {element}), size = network_.type(id).span_bytes()] {
    std::string bytes;
    bytes.reserve(size);
    while (bytes.size() < size) bytes += one;
    return Bytes::of(std::move(bytes));
  };
  return id;
}

std::string dim_flags(const Names& names) {
  return fmt::format("--dim {}=N", fmt::join(names, "=N --dim "));
}

}  // namespace kiln::importer
