// The ops in which one tensor says what to take from another.
#include "generator/base/dtype.h"
#include "runtime/reference/ops.h"

namespace kiln::reference {
namespace {

/// Copies slices of the data by index. An index that hangs on a near tie may give anything.
class Taker {
 public:
  Taker(const Call& call, const Dims& dims)
      : data_({&call[0]}, !call[1].is_exact()),
        indices_(call[1]),
        clamps_(call.attributes.value("out_of_range", "") == "clamp"),
        result_(data_[0].like(dims)),
        zero_(data_[0].like({})) {
    zero_.fill(zero_of(zero_.type()));
  }

  bool is_done() const { return written_ == count_; }

  /// The position that an index names, or 0 if the slice that is taken next has none.
  std::size_t position(std::size_t element, std::int64_t extent) {
    const Range given = indices_.whole(element);
    is_open_ = is_open_ || !given.is_point();
    const Wide index = given.low < 0 ? given.low + extent : given.low;
    if (index >= 0 && index < extent) return index;
    if (clamps_ && extent > 0) return index < 0 ? 0 : extent - 1;
    is_missed_ = true;
    return 0;
  }

  void take(std::size_t first, std::size_t count) {
    if (is_open_ || is_missed_) {
      for (std::size_t i = written_; i < written_ + count; ++i)
        is_open_ ? result_.set_anything(i) : result_.copy(i, zero_, 0);
    } else {
      result_.copy(written_, data_[0], first, count);
    }
    written_ += count;
    is_open_ = is_missed_ = false;
  }

  Array result() && { return std::move(result_); }

 private:
  Alike data_;
  const Array& indices_;
  bool clamps_;
  Array result_;
  Array zero_;
  std::size_t count_ = result_.count();
  std::size_t written_ = 0;
  bool is_open_ = false;
  bool is_missed_ = false;
};

Array gather(const Call& call) {
  const Dims& data = call[0].dims();
  const std::size_t axis = call.axis(0, data.size());
  Dims dims(data.data(), data.data() + axis);
  dims.insert(dims.end(), call[1].dims().begin(), call[1].dims().end());
  dims.insert(dims.end(), data.data() + axis + 1, data.data() + data.size());
  const std::size_t slice = product(data, axis + 1, data.size());
  const std::size_t index_count = call[1].count();
  Taker taker(call, dims);
  for (std::size_t outer = 0; !taker.is_done(); ++outer) {
    for (std::size_t i = 0; i < index_count; ++i)
      taker.take((outer * data[axis] + taker.position(i, data[axis])) * slice, slice);
  }
  return std::move(taker).result();
}

Array gather_elements(const Call& call) {
  const Dims& data = call[0].dims();
  const Dims& dims = call[1].dims();
  const std::size_t axis = call.axis(0, data.size());
  Taker taker(call, dims);
  for (std::size_t i = 0; !taker.is_done(); ++i) {
    std::size_t source = 0;
    for (std::size_t along = dims.size(), rest = i, step = 1; along-- > 0; step *= data[along]) {
      source += step * (along == axis ? taker.position(i, data[axis]) : rest % dims[along]);
      rest /= dims[along];
    }
    taker.take(source, 1);
  }
  return std::move(taker).result();
}

Array gather_nd(const Call& call) {
  const Dims& data = call[0].dims();
  const std::size_t batch = call.attributes.value("batch_dims", 0);
  Dims dims = call[1].dims();
  const std::size_t depth = dims.back();
  dims.pop_back();
  const std::size_t tuples_a_batch = product(dims, batch, dims.size());
  dims.insert(dims.end(), data.data() + batch + depth, data.data() + data.size());
  const std::size_t slice = product(data, batch + depth, data.size());
  Taker taker(call, dims);
  for (std::size_t tuple = 0; !taker.is_done(); ++tuple) {
    std::size_t source = tuple / tuples_a_batch;
    for (std::size_t k = 0; k < depth; ++k)
      source = source * data[batch + k] + taker.position(tuple * depth + k, data[batch + k]);
    taker.take(source * slice, slice);
  }
  return std::move(taker).result();
}

Array one_hot(const Call& call) {
  const Array& indices = call[0];
  const TensorType type = call.inputs.size() > 1 ? call[1].type() : call.output(DType::f32);
  const auto value = [&](std::size_t position, const char* key, std::uint64_t fallback) {
    if (position < call.inputs.size()) return call[position];
    Array baked({type.dtype, {}, {}, type.quantization});
    const std::optional<Scalar> given = call.scalar(key);
    baked.fill(given ? to_bits(type.dtype, *given) : fallback);
    return baked;
  };
  const Array on = value(1, "on", to_bits(type.dtype, 1.0));
  const Array off = value(2, "off", zero_of(type));
  const Alike values({&off, &on}, !indices.is_exact());
  const std::int64_t depth = call.attributes["depth"];
  const bool wraps = call.attributes.value("negative", "wrap") == "wrap";
  Dims dims = indices.dims();
  const std::size_t axis = call.axis(-1, dims.size() + 1);
  const std::size_t inner = product(dims, axis, dims.size());
  dims.insert(dims.begin() + static_cast<std::ptrdiff_t>(axis), depth);
  Array y = values[1].like(dims);
  for (std::size_t i = 0, count = indices.count(); i < count; ++i) {
    const Range given = indices.whole(i);
    const Wide index = given.low < 0 && wraps ? given.low + depth : given.low;
    for (std::size_t label = 0, at = i / inner * depth * inner + i % inner; std::cmp_less(label, depth);
         ++label, at += inner)
      given.is_point() ? y.copy(at, values[label == index ? 1 : 0], 0) : y.set_anything(at);
  }
  return y;
}

Array where(const Call& call) {
  const Dims dims = broadcast_dims(call[0].dims(), broadcast_dims(call[1].dims(), call[2].dims()));
  const Alike choices({&call[2], &call[1]}, !call[0].is_exact());
  Array y = choices[1].like(dims);
  Cursor condition(call[0].dims(), dims);
  std::array<Cursor, 2> cursors{Cursor(call[2].dims(), dims), Cursor(call[1].dims(), dims)};
  for (std::size_t i = 0, count = y.count(); i < count; ++i) {
    const Range holds = call[0].whole(condition.next());
    const std::array<std::size_t, 2> at{cursors[0].next(), cursors[1].next()};
    const std::size_t choice = holds.low != 0 ? 1 : 0;
    holds.is_point() ? y.copy(i, choices[choice], at[choice]) : y.set_anything(i);
  }
  return y;
}

}  // namespace

OpTable indexing_ops() {
  return {{"gather", gather},
          {"gather_elements", gather_elements},
          {"gather_nd", gather_nd},
          {"one_hot", one_hot},
          {"where", where}};
}

}  // namespace kiln::reference
