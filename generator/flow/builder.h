#pragma once

#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "generator/flow/flow.h"

namespace kiln::flow {

struct AlgorithmOperand {
  ValueId value;
  std::vector<Along> axes = {};
};

/// Appends values to a flow. Arguments have been validated.
class Builder {
 public:
  const Value& operator[](ValueId id) const { return flow_.values[id]; }
  // Copies, since appending moves the values.
  Dims dims(ValueId id) const { return flow_.values[id].dims; }
  DType type(ValueId id) const { return flow_.values[id].type; }

  /// Starts the values of a graph node.
  void begin_node(int origin);
  /// Takes back what was added since begin_node.
  void discard_node();

  const std::vector<ValueType>& inputs() const { return flow_.inputs; }
  void note_names(const Extents& extents);
  /// Each refuses with `complaint`: now if it cannot hold, and else at any launch in which it does not.
  void require_at_most(const Extent& small, const Extent& large, const std::string& complaint);
  void require_equal(const Dims& left, const Dims& right, const std::string& complaint);

  ValueId input(const ValueType& type);
  ValueId constant(std::string_view name, DType type, std::uint64_t bits, Dims dims = {});
  ValueId number(DType type, const Scalar& value);
  /// A count as an integer or an f32.
  ValueId amount(std::string_view name, DType type, const Extent& count);
  ValueId position(std::string_view name, DType type, Dims dims, int axis);

  ValueId reshape(ValueId value, Dims dims);
  /// `indices` become operands 1 and later, and are broadcast to `dims`.
  ValueId view(ValueId value, Dims dims, std::vector<Source> sources,
               const std::vector<ValueId>& indices = {});
  /// A named extent never broadcasts: here and in `conform`, it must equal the one that it meets.
  ValueId broadcast(ValueId value, const Dims& dims);
  /// The sources of that view, and what it requires.
  std::vector<Source> broadcast_sources(const Dims& given, const Dims& dims);
  /// The value under dims that must be equal to its own, but may be written otherwise.
  ValueId conform(ValueId value, const Dims& dims);
  ValueId transpose(ValueId value, const std::vector<int>& order);
  ValueId slice(ValueId value, int axis, const Extent& first, const Extent& count, std::int64_t step = 1);
  /// A view with bounded sources, which has `fill` wherever one of them lies outside the value.
  ValueId bounded_view(ValueId value, Dims dims, std::vector<Source> sources, std::uint64_t fill);
  ValueId tile(ValueId value, const Dims& repeats);
  ValueId concat(const std::vector<ValueId>& pieces, int axis);

  /// Broadcasts the operands against each other.
  ValueId apply(std::string_view name, ir::Op op, std::vector<ValueId> operands, std::uint64_t bits = 0);
  /// Returns `value` itself if it has the type already.
  ValueId cast(std::string_view name, DType type, ValueId value);
  ValueId bit_cast(std::string_view name, DType type, ValueId value);
  /// To the type that arithmetic takes.
  ValueId widen(ValueId value);
  /// As `widen`, and a bool becomes 0 or 1, whichever byte stood for true.
  ValueId comparable(ValueId value);
  /// The way back, which fusion may skip.
  ValueId narrow(ValueId value, DType type);
  ValueId requantize(ValueId value, const ir::Requantization& requantization);
  /// Over rising `axes` that hold at least two elements between them.
  ValueId reduce(std::string_view name, ir::Op op, ValueId value, std::vector<int> axes);

  /// The sum over rising `axes` of the products of two values of f32 or i32, which broadcast against each
  /// other. The result lacks those axes, which may hold any count of elements. A factor that is widened last,
  /// after its views and before only a zero point, can use a device's matrix instructions.
  ValueId contract(ValueId left, ValueId right, const std::vector<int>& axes, std::uint64_t bits = 0);
  /// Takes a concat of products, in which some axes count the phases of the rounds before them. Joins those
  /// pairs into `whole_rounds`, and keeps the start of that which has `dims`. Each product writes straight to
  /// its places.
  ValueId interleave(ValueId phases, const Dims& whole_rounds, const Dims& dims);
  /// `bits` is from `ir::algorithm_bits`. An operand that is more than a view gets stored.
  ValueId algorithm(std::string_view name, std::uint64_t bits, DType type, Dims dims, AlgorithmLayout layout,
                    const std::vector<AlgorithmOperand>& operands);
  ValueId pin(ValueId value);
  void add_check(const Check& check) { flow_.checks.push_back(check); }

  Flow finish(const std::vector<ValueId>& results, std::vector<ValueType> outputs) &&;

 private:
  ValueId append(Value value);
  /// A new value with the same elements.
  ValueId copy(ValueId value);
  void require_same(const Extent& left, const Extent& right);

  Flow flow_;
  std::set<Extent, ExtentOrder> required_;
  int origin_ = none;
  std::size_t values_before_ = 0;
  std::size_t checks_before_ = 0;
};

/// Of two extents that must be equal, the one that tells more.
const Extent& plainer(const Extent& left, const Extent& right);
/// As NumPy broadcasts two shapes. Nothing if they do not go together.
std::optional<Dims> broadcast_dims(const Dims& left, const Dims& right);
/// Whether `given` can be repeated up to `dims`, if the names turn out to suit.
bool may_broadcast_to(const Dims& given, const Dims& dims);
/// The sources of a view that changes nothing.
std::vector<Source> same_axes(std::size_t rank);
/// `count` axes in a row.
std::vector<int> axes_from(int first, int count);

}  // namespace kiln::flow
