#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/error.h>
#include <kiln/internal.h>
#include <kiln/op.h>
#include <kiln/options.h>
#include <kiln/types.h>

namespace kiln {

/// A validated op or graph with its input and output types. It needs no device. It is immutable, cheap to
/// copy and safe to share between threads. Whatever makes one throws Error on bad input.
class KILN_API Descriptor {
 public:
  static Descriptor parse(std::string_view json);
  static Descriptor of(const Op& op, const std::vector<TensorType>& inputs);

  static Descriptor gather(const TensorType& data, const TensorType& indices,
                           const GatherOptions& options = {});
  static Descriptor one_hot(const TensorType& indices, const OneHotOptions& options);
  /// `values` holds the type of the one-element `on` tensor, and optionally that of `off`.
  static Descriptor one_hot(const TensorType& indices, const std::vector<TensorType>& values,
                            const OneHotOptions& options);
  static Descriptor reduce_max(const TensorType& data, const ReduceOptions& options = {});
  static Descriptor concat(const std::vector<TensorType>& pieces, const ConcatOptions& options = {});
  static Descriptor split(const TensorType& data, const SplitOptions& options);

  /// The same op writing into views. The types are checked against the inferred ones, whose formulas may have
  /// their terms in any order. A view's offset comes with its tensor, so one binary serves every position.
  Descriptor with_outputs(const std::vector<TensorType>& outputs) const;

  const std::string& type() const noexcept;
  /// In NumPy's order, whatever the descriptor's `dim_order` was.
  const std::vector<TensorType>& inputs() const noexcept;
  const std::vector<TensorType>& outputs() const noexcept;
  /// The canonical form: every spelling of an op gives the same text.
  const std::string& json() const noexcept;

  /// The named extents. One plan serves all their values, which the inputs of each launch give. Before
  /// anything runs, it refuses those that the op would refuse as numbers.
  const std::vector<std::string>& names() const noexcept;
  /// The values that tensors of these types give the names. Throws if they conflict or do not suit the op.
  Sizes sizes_of(const std::vector<TensorType>& inputs) const;
  /// The same op with these values baked in. Other names stay, and values for names that it lacks are
  /// ignored.
  Descriptor bind(const Sizes& sizes) const;

 private:
  friend detail::Access;
  explicit Descriptor(std::shared_ptr<const detail::DescriptorState> state) noexcept
      : state_(std::move(state)) {}

  std::shared_ptr<const detail::DescriptorState> state_;
};

/// Reads a JSON array of descriptors, or JSON Lines. An error names the entry at fault.
KILN_API std::vector<Descriptor> parse_manifest(std::string_view text);

/// An error's code and message, or else the output types.
struct Validation {
  ErrorCode code = ErrorCode::ok;
  std::string message;
  std::vector<TensorType> outputs;

  explicit operator bool() const noexcept { return code == ErrorCode::ok; }
};

/// As Descriptor::parse, but a fault is returned, not thrown.
KILN_API Validation validate(std::string_view json);

}  // namespace kiln
