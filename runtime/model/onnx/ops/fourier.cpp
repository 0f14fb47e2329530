// Fourier transforms, as products with a matrix. At the lengths of audio frames, that is as fast as passes of
// butterflies through memory would be.
#include <cmath>
#include <numbers>

#include "runtime/model/onnx/ops/expression.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

/// The last two axes of its operand are the samples and their one or two parts.
struct Transform {
  Expression of(Expression x) const {
    Translation& t = *x.t;
    if (length < 1) refuse("the length of its transform must be 1 or more, not {}", length);
    if (length > longest) leave_out("a transform of {} samples is over the limit of {}", length, longest);
    Extents dims = x.dims();
    const std::int64_t parts = t.number(dims.back(), "its last extent");
    if (parts != 1 && parts != 2) refuse("its last extent must be 1 or 2, not {}", parts);
    const bool gives_reals = is_one_sided && is_inverse;
    const std::int64_t samples =
        std::min(t.number(dims.end()[-2], "its count of samples"), gives_reals ? length / 2 + 1 : length);
    const Dims result{is_one_sided && !is_inverse ? length / 2 + 1 : length, gives_reals ? 1 : 2};
    const std::int64_t columns = result[0] * result[1];
    const ValueId matrix =
        t.table(DType::f32, samples * parts * columns, [*this, parts, result, columns](std::int64_t place) {
          return entry(place / columns / parts, place / columns % parts, place % columns / result[1],
                       place % result[1]);
        });
    dims.pop_back();
    dims.back() = samples * parts;
    const Expression product = x.slice(-2, 0, samples)
                                   .reshape(dims)
                                   .times_matrix(x.with(matrix).reshape({samples * parts, columns}));
    dims.back() = result[0];
    dims.emplace_back(result[1]);
    return product.reshape(dims);
  }

  double entry(std::int64_t sample, std::int64_t part, std::int64_t result, std::int64_t result_part) const {
    const double turns = static_cast<double>(sample * result % length) / static_cast<double>(length);
    // An imaginary part is a quarter turn ahead.
    const double angle =
        2 * std::numbers::pi * ((is_inverse ? turns : -turns) + static_cast<double>(part - result_part) / 4);
    if (!is_inverse) return std::cos(angle);
    const bool stands_for_its_mirror = is_one_sided && sample > 0 && 2 * sample < length;
    return std::cos(angle) * (stands_for_its_mirror ? 2 : 1) / static_cast<double>(length);
  }

  static constexpr std::int64_t longest = 4096;

  std::int64_t length;
  bool is_one_sided;
  bool is_inverse;
};

Values translate_dft(Translation& t) {
  const std::size_t rank = t.dims(t.input(0)).size();
  const std::int64_t given = t.opset() < 20   ? t.integer("axis", 1)
                             : t.has_input(2) ? to_integer(t.baked_scalar(2))
                                              : -2;
  const std::int64_t axis = wrap_axis(given, rank);
  if (axis + 1 == static_cast<std::int64_t>(rank))
    refuse("the last axis holds the parts of a number, and cannot be transformed");
  Transform transform{0, t.integer("onesided", 0) != 0, t.integer("inverse", 0) != 0};
  const Expression x = real_input(t, 0, rank);
  const std::int64_t samples = t.number(x.dims()[axis], "its count of samples");
  transform.length = t.has_input(1)                                   ? to_integer(t.baked_scalar(1))
                     : transform.is_one_sided && transform.is_inverse ? 2 * (samples - 1)
                                                                      : samples;
  Dims swap = axes_between(0, rank);
  std::swap(swap[axis], swap[rank - 2]);
  return {transform.of(x.transpose(swap)).transpose(swap).cast(t.dtype(t.input(0))).id};
}

Values translate_stft(Translation& t) {
  const Expression given = input_of(t, 0);
  const Expression signal = given.dims().size() == 2
                                ? real_input(t, 0, 2).reshape({given.dims()[0], given.dims()[1], 1})
                                : real_input(t, 0, 3);
  const std::int64_t step = to_integer(t.baked_scalar(1));
  const std::int64_t length = t.has_input(3) ? to_integer(t.baked_scalar(3))
                                             : t.number(input_of(t, 2, 1).dims()[0], "its window's length");
  if (step < 1 || length < 1) refuse("its frames' step and length must be 1 or more");
  t.assume_at_most(length, signal.dims()[1]);
  const Expression starts =
      count_to(t, floor_div(excess(signal.dims()[1] - length), step) + 1, 1) * static_cast<double>(step);
  Expression frames = signal.through(OpSpec("gather").with("axis", 1).with("out_of_range", "zero"),
                                     starts + count_to(t, length));
  if (t.has_input(2)) frames = frames * real_input(t, 2, 1).reshape({length, 1});
  return {Transform{length, t.integer("onesided", 1) != 0, false}.of(frames).cast(given.dtype()).id};
}

}  // namespace

std::vector<OnnxOp> fourier_ops() {
  return {{"DFT", 17, 3, translate_dft}, {"STFT", 17, 4, translate_stft}};
}

}  // namespace kiln::importer
