// One ONNX node on its way into Kiln's ops.
#pragma once

#include <set>
#include <string_view>

#include "generator/base/fail.h"
#include "generator/flow/flow.h"
#include "runtime/model/onnx/axes.h"
#include "runtime/model/onnx/network.h"

namespace kiln::importer {

/// Leaves a valid node out. `refuse` is for a node that is wrong, and stops the import.
template <typename... Args>
[[noreturn]] void leave_out(fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorCode::unsupported, format, std::forward<Args>(args)...);
}

class Translation {
 public:
  /// An omitted input is -1.
  Translation(Network& network, const Node& node, Values inputs)
      : network_(network), node_(node), inputs_(std::move(inputs)) {}

  const Node& node() const { return node_; }
  std::int64_t opset() const { return node_.opset; }

  std::size_t input_count() const { return inputs_.size(); }
  bool has_input(std::size_t position) const { return position < inputs_.size() && inputs_[position] >= 0; }
  ValueId input(std::size_t position) const;
  void replace_input(std::size_t position, ValueId id) { inputs_[position] = id; }
  Values all_inputs() const;
  /// An input of one element, with rank 0 so that it adds no axes to a result.
  ValueId scalar_input(std::size_t position);
  bool wants_output(std::size_t position) const;

  /// Each notes that the attribute was read, and refuses one of another kind.
  template <typename Kind>
  std::optional<Kind> attribute(std::string_view name) {
    const auto found = node_.attributes.find(name);
    if (found == node_.attributes.end()) return std::nullopt;
    read_.insert(found->first);
    if (!std::holds_alternative<Kind>(found->second)) refuse("the attribute \"{}\" has the wrong type", name);
    return std::get<Kind>(found->second);
  }
  std::int64_t integer(std::string_view name);
  std::int64_t integer(std::string_view name, std::int64_t fallback);
  double real(std::string_view name, double fallback);
  /// The first of `supported` is the default. Leaves the node out for any other.
  std::string choice(std::string_view name, const std::vector<std::string_view>& supported);
  /// Leaves the node out if the attribute is there with another value.
  void require(std::string_view name, std::int64_t supported);
  /// For an attribute that cannot change the result.
  void skip(std::string_view name) { read_.insert(name); }
  /// Leaves the node out if it has an attribute that nothing read.
  void check_attributes_read() const;

  /// The elements of an input that becomes an attribute.
  std::vector<Scalar> baked(std::size_t position);
  /// Refuses a list that is longer than any op takes, before loading it.
  std::vector<Scalar> baked_list(std::size_t position);
  Scalar baked_scalar(std::size_t position);
  Dims baked_integers(std::size_t position);
  /// As baked_integers, for an attribute that may hold formulas.
  Extents baked_extents(std::size_t position);
  /// A list that was the attribute `name` before opset `since`, and is an input from then on.
  std::optional<Dims> moved_list(std::string_view name, std::int64_t since, std::size_t position);
  std::optional<Extents> moved_extents(std::string_view name, std::int64_t since, std::size_t position);

  /// An extent that an i64 of rank 0 gives.
  Extent size_from_data(ValueId id);
  /// Whether the value is computed from the model's inputs, and a size that it gives would get a name. An
  /// input itself is mostly a setting, and is baked in.
  bool is_computed_data(ValueId id) const;
  /// As baked_extents, where an entry that is such data becomes a name.
  Extents sizes(std::size_t position);

  /// Each leaves the node out for the names that keep `what` from being a number. A whole model then bakes
  /// those in, and `kiln extract` names the `--dim` to give.
  std::int64_t number(const Extent& extent, std::string_view what);
  void check_awaits_nothing(std::size_t position);
  const Names& awaited() const { return awaited_; }
  /// Whether the node was left out because it needs elements that follow from the model's inputs.
  bool awaits_inputs() const { return awaits_inputs_; }
  /// Each notes what the named dims must meet, and refuses what can never hold.
  void assume_at_most(const Extent& small, const Extent& large) { network_.assume_at_most(small, large); }
  void assume_equal(const Extent& left, const Extent& right);

  const Shape& shape(ValueId id) const;
  const Extents& dims(ValueId id) const { return shape(id).dims; }
  DType dtype(ValueId id) const { return network_.type(id).dtype; }
  bool is_constant(ValueId id) const { return network_.values[id].is_constant(); }
  bool keeps_state() const { return network_.keeps_state; }
  /// The run's seeds, as `with_seed_input` has them. Leaves the node out where there are none.
  ValueId seeds() const;
  std::uint64_t node_number() const { return network_.nodes.size(); }
  /// The bytes of a tensor of 4 bits, as a list. Leaves the node out unless the model stores it.
  ValueId stored_bytes(ValueId id);
  bool narrows_f64() const { return network_.narrows_f64; }
  bool stands_for_f64(ValueId id) const { return network_.values[id].stands_for_f64; }
  /// A copy of an f32 that does, or does not, stand for an f64.
  ValueId standing_for_f64(ValueId id, bool stands);
  /// The elements of a constant.
  std::vector<Scalar> elements(ValueId id) { return network_.elements(id); }
  /// Empty unless the elements follow from named dims.
  const Extents& formulas(ValueId id) const { return network_.values[id].formulas; }
  /// The value before any Cast that made it.
  ValueId uncast(ValueId id) const;

  Values apply_many(const OpSpec& op, const Values& inputs);
  ValueId apply(const OpSpec& op, const Values& inputs) { return apply_many(op, inputs).front(); }
  /// These add nothing where the value is already so.
  ValueId cast(ValueId id, DType dtype);
  ValueId reshape(ValueId id, const Extents& dims);
  /// As f32, for compositions, which must not round at each step. Leaves the node out for integers.
  ValueId widen(ValueId id);
  ValueId reduce(const char* type, ValueId id, const Dims& axes, bool keep_dims = true);

  /// One that the model stores.
  ValueId constant(const StoredTensor& tensor);
  ValueId constant(DType dtype, const Extents& dims, const std::vector<Scalar>& elements);
  /// Its elements are made when they are needed.
  ValueId table(DType dtype, std::int64_t count, std::function<Scalar(std::int64_t)> element);
  ValueId list(DType dtype, const std::vector<Scalar>& elements);
  ValueId filled(DType dtype, const Extents& dims, const Scalar& element);
  /// These are i64.
  ValueId extents(const Extents& dims, Extents elements);
  ValueId positions(const Extent& count);
  ValueId scalar_like(ValueId id, double number) { return filled(dtype(id), {}, number); }

 private:
  flow::Flow infer(const OpSpec& op, const Values& inputs) const;
  Extents sizes_in(ValueId list);
  ValueId generated(const Shape& shape, Loader load);
  void check_one_element(std::size_t position);
  void check_integer_list(std::size_t position) const;
  bool is_moved_attribute(std::string_view name, std::int64_t since, std::size_t position) const;
  [[noreturn]] void await(const Names& names, std::string_view what);

  Network& network_;
  const Node& node_;
  Values inputs_;
  std::set<std::string_view> read_;
  Names awaited_;
  bool awaits_inputs_ = false;
};

/// For example `--dim batch=N --dim seq=N`.
std::string dim_flags(const Names& names);

}  // namespace kiln::importer
