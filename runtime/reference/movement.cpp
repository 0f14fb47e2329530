// The ops whose attributes alone say where each element goes.
#include <utility>

#include "generator/base/dtype.h"
#include "runtime/reference/ops.h"

namespace kiln::reference {
namespace {

/// For each axis of a result, the offset in the source that each of its positions adds.
using Offsets = std::vector<Dims>;
/// Makes any sum of offsets negative.
constexpr std::int64_t outside = -(std::int64_t{1} << 59);

Dims counting(std::int64_t count, std::int64_t first = 0, std::int64_t step = 1) {
  Dims numbers(count);
  for (std::int64_t i = 0; i < count; ++i) numbers[i] = first + i * step;
  return numbers;
}

std::int64_t stride(const Array& x, std::size_t axis) {
  return static_cast<std::int64_t>(product(x.dims(), axis + 1, x.dims().size()));
}

Offsets unmoved(const Array& x) {
  Offsets offsets;
  for (const std::int64_t extent : x.dims())
    offsets.push_back(counting(extent, 0, stride(x, offsets.size())));
  return offsets;
}

Array picked(const Array& x, Offsets offsets, std::optional<std::uint64_t> filler = {}) {
  Dims dims;
  for (const Dims& axis : offsets) dims.push_back(std::ssize(axis));
  Array y = x.like(dims);
  if (filler) y.fill(*filler);
  if (offsets.empty()) offsets.push_back({0});
  const Dims& row = offsets.back();
  const bool is_run = !row.empty() && row[0] >= 0 && row == counting(std::ssize(row), row[0]);
  for (std::size_t at = 0, count = y.count(); at < count; at += row.size()) {
    std::int64_t start = 0;
    for (std::size_t axis = offsets.size() - 1, rest = at / row.size(); axis-- > 0; rest /= dims[axis])
      start += offsets[axis][rest % dims[axis]];
    if (is_run && start >= 0) {
      y.copy(at, x, start + row[0], row.size());
      continue;
    }
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (start + row[i] >= 0) y.copy(at + i, x, start + row[i]);
    }
  }
  return y;
}

Array slice(const Call& call) {
  const Dims starts = call.list("starts");
  const Dims ends = call.list("ends");
  const Dims axes = call.list("axes", counting(std::ssize(starts)));
  const Dims steps = call.list("steps", Dims(starts.size(), 1));
  Offsets offsets = unmoved(call[0]);
  for (std::size_t i = 0; i < starts.size(); ++i) {
    Dims& positions = offsets[axes[i] < 0 ? axes[i] + offsets.size() : axes[i]];
    const std::int64_t extent = std::ssize(positions);
    if (extent == 0) continue;
    const auto wrapped = [extent](std::int64_t place) { return place < 0 ? place + extent : place; };
    const bool rises = steps[i] > 0;
    const std::int64_t last = rises ? extent : extent - 1;
    const std::int64_t end = std::clamp<std::int64_t>(wrapped(ends[i]), rises ? 0 : -1, last);
    Dims kept;
    for (Wide at = std::clamp<std::int64_t>(wrapped(starts[i]), 0, last); rises ? at < end : at > end;
         at += steps[i])
      kept.push_back(positions[at]);
    positions = kept;
  }
  return picked(call[0], offsets);
}

Array transpose(const Call& call) {
  const std::int64_t rank = std::ssize(call[0].dims());
  return transposed(call[0], call.list("perm", counting(rank, rank - 1, -1)));
}

Array reshape(const Call& call) {
  Dims dims = call.list("shape");
  std::int64_t known = 1;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 0 && !call.attributes.value("allow_zero", false)) dims[axis] = call[0].dims()[axis];
    if (dims[axis] != -1) known *= dims[axis];
  }
  for (std::int64_t& extent : dims) {
    if (extent == -1) extent = static_cast<std::int64_t>(call[0].count()) / known;
  }
  return Array(call[0]).reshaped(dims);
}

Array broadcast(const Call& call) {
  const Dims dims = broadcast_dims(call[0].dims(), call.list("shape"));
  Array y = call[0].like(dims);
  Cursor from(call[0].dims(), dims);
  for (std::size_t i = 0, count = y.count(); i < count; ++i) y.copy(i, call[0], from.next());
  return y;
}

Array tile(const Call& call) {
  const Dims repeats = call.list("repeats");
  Offsets offsets = unmoved(call[0]);
  for (std::size_t axis = 0; axis < offsets.size(); ++axis) {
    const Dims once = std::exchange(offsets[axis], {});
    for (std::int64_t i = 0; i < repeats[axis]; ++i)
      offsets[axis].insert(offsets[axis].end(), once.begin(), once.end());
  }
  return picked(call[0], offsets);
}

std::int64_t padded_place(const std::string& mode, std::int64_t place, std::int64_t extent) {
  if (mode == "edge") return std::clamp<std::int64_t>(place, 0, extent - 1);
  const std::int64_t period = mode == "wrap" ? extent : std::max<std::int64_t>(2 * extent - 2, 1);
  const std::int64_t phase = (place % period + period) % period;
  return phase < extent ? phase : period - phase;
}

/// What is cropped is gone before anything is reflected or wrapped.
Array pad(const Call& call) {
  const Dims before = call.list("before");
  const Dims after = call.list("after");
  const std::string mode = call.attributes.value("mode", "constant");
  Offsets offsets = unmoved(call[0]);
  for (std::size_t axis = 0; axis < offsets.size(); ++axis) {
    const Dims whole = std::exchange(offsets[axis], {});
    const std::int64_t first = std::max<std::int64_t>(-before[axis], 0);
    const std::int64_t kept = std::ssize(whole) - first + std::min<std::int64_t>(after[axis], 0);
    for (std::int64_t place = -before[axis]; place < std::ssize(whole) + after[axis]; ++place) {
      if (mode != "constant") {
        offsets[axis].push_back(whole[first + padded_place(mode, place - first, kept)]);
      } else {
        offsets[axis].push_back(place >= 0 && place < std::ssize(whole) ? whole[place] : outside);
      }
    }
  }
  const std::optional<Scalar> value = call.scalar("value");
  return picked(call[0], offsets, value ? to_bits(call[0].dtype(), *value) : zero_of(call[0].type()));
}

Array depth_to_space(const Call& call) {
  const std::int64_t block = call.attributes["block_size"];
  const Dims& d = call[0].dims();
  const std::int64_t channels = d[1] / block / block;
  const bool depth_first = call.attributes.value("mode", "dcr") == "dcr";
  const Array blocks = Array(call[0]).reshaped(depth_first ? Dims{d[0], block, block, channels, d[2], d[3]}
                                                           : Dims{d[0], channels, block, block, d[2], d[3]});
  return transposed(blocks, depth_first ? Dims{0, 3, 4, 1, 5, 2} : Dims{0, 1, 4, 2, 5, 3})
      .reshaped({d[0], channels, d[2] * block, d[3] * block});
}

Array space_to_depth(const Call& call) {
  const std::int64_t block = call.attributes["block_size"];
  const Dims& d = call[0].dims();
  const Array blocks = Array(call[0]).reshaped({d[0], d[1], d[2] / block, block, d[3] / block, block});
  return transposed(blocks, {0, 3, 5, 1, 2, 4})
      .reshaped({d[0], d[1] * block * block, d[2] / block, d[3] / block});
}

Array concat(const Call& call) {
  TensorType type = call[0].type();
  const std::size_t axis = call.axis(0, type.dims.size());
  if (const auto wanted = call.output(type.dtype).quantization) type.quantization = wanted;
  type.dims[axis] = 0;
  for (const Array* piece : call.inputs) type.dims[axis] += piece->dims()[axis];
  const Alike pieces(call.inputs);
  Array y = pieces[0].is_exact() ? Array(type) : Array::bounded(type);
  const std::size_t whole_row = product(type.dims, axis, type.dims.size());
  for (std::size_t i = 0, start = 0; i < call.inputs.size(); ++i) {
    const bool is_alike = pieces[i].type().quantization == type.quantization;
    const Array converted =
        is_alike ? Array()
                 : requantized(pieces[i], type, call.attributes.value("rounding", "") != "half_away");
    const Array& piece = is_alike ? pieces[i] : converted;
    const std::size_t row = product(piece.dims(), axis, type.dims.size());
    for (std::size_t outer = 0, count = piece.count(); outer * row < count; ++outer)
      y.copy(outer * whole_row + start, piece, outer * row, row);
    start += row;
  }
  return y;
}

Array constant(const Call& call) {
  Array y({parse_dtype(call.attributes["dtype"].get<std::string>()), call.list("dims")});
  y.fill(to_bits(y.dtype(), call.scalar("value").value()));
  y.free_nans();
  return y;
}

Array iota(const Call& call) {
  Array y({DType::i64, call.list("dims")});
  const Dims& dims = y.dims();
  const std::size_t axis = call.axis(0, dims.size());
  const std::size_t inner = product(dims, axis + 1, dims.size());
  for (std::size_t i = 0; i < y.count(); ++i) y.set(i, Range{i / inner % dims[axis], i / inner % dims[axis]});
  return y;
}

Array extents(const Call& call) {
  const Dims sizes = call.list("sizes");
  Array y({DType::i64, {std::ssize(sizes)}});
  for (std::size_t i = 0; i < sizes.size(); ++i) y.set(i, Range{sizes[i], sizes[i]});
  return y;
}

}  // namespace

Array transposed(const Array& x, const Dims& perm) {
  const Offsets offsets = unmoved(x);
  Offsets permuted;
  for (const std::int64_t axis : perm) permuted.push_back(offsets[axis < 0 ? axis + perm.size() : axis]);
  return picked(x, permuted);
}

Arrays split(const Call& call) {
  Offsets offsets = unmoved(call[0]);
  const std::size_t axis = call.axis(0, offsets.size());
  const std::int64_t extent = call[0].dims()[axis];
  Dims sizes = call.list("sizes");
  if (const std::int64_t count = call.attributes.value("count", 0); sizes.empty()) {
    sizes.assign(count, (extent + count - 1) / count);
    sizes.back() = -1;
  }
  std::ranges::replace(sizes, -1, extent - 1 - std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0}));
  Arrays pieces;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    offsets[axis] = counting(size, start * stride(call[0], axis), stride(call[0], axis));
    pieces.push_back(picked(call[0], offsets));
    start += size;
  }
  return pieces;
}

OpTable movement_ops() {
  return {{"identity", [](const Call& call) { return call[0]; }},
          {"slice", slice},
          {"transpose", transpose},
          {"reshape", reshape},
          {"broadcast", broadcast},
          {"tile", tile},
          {"pad", pad},
          {"depth_to_space", depth_to_space},
          {"space_to_depth", space_to_depth},
          {"concat", concat},
          {"constant", constant},
          {"iota", iota},
          {"extents", extents}};
}

}  // namespace kiln::reference
