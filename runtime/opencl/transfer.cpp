#include "runtime/opencl/transfer.h"

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>

#include "generator/layout/overlap.h"
#include "runtime/core/strided_copy.h"
#include "runtime/opencl/pending_uses.h"

namespace kiln::opencl {
namespace {

/// A view's bytes as rectangles of contiguous rows, which the host packs one after the other.
struct Rectangles {
  explicit Rectangles(const detail::TensorView& view);

  std::size_t packed_bytes() const { return offsets.size() * rows * width; }

  /// In bytes.
  std::size_t width;
  std::size_t rows = 1;
  std::size_t pitch = 0;
  std::vector<std::size_t> offsets;
  /// Where the elements lie among the packed bytes.
  TensorType packed;
  bool is_packed_densely = true;
  /// Whether two packed bytes may be the same byte of the buffer.
  bool may_repeat = false;
};

Rectangles::Rectangles(const detail::TensorView& view) : width(view.end - view.begin), offsets{view.offset} {
  const TensorType& type = view.type;
  if (type.strides.empty()) return;
  std::vector<std::size_t> axes(type.dims.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](std::size_t axis) { return type.strides[axis]; });

  // From the shortest stride up, an axis lengthens the row, continues the last loop or starts another.
  struct Loop {
    std::int64_t count;
    std::int64_t stride;
    std::vector<std::size_t> axes;
  };
  std::int64_t row = 1;
  std::vector<Loop> loops;
  for (const std::size_t axis : axes) {
    const std::int64_t count = type.dims[axis];
    const std::int64_t stride = type.strides[axis];
    if (count == 1) continue;
    if (loops.empty() && stride <= row) {
      row += stride * (count - 1);
    } else if (!loops.empty() && stride == loops.back().stride * loops.back().count) {
      loops.back().count *= count;
      loops.back().axes.push_back(axis);
    } else {
      loops.push_back({count, stride, {axis}});
    }
  }
  // The longest loop gives the rows, so that the driver gets the fewest calls.
  std::ranges::sort(loops, std::greater(), &Loop::count);

  const std::size_t size = size_of(type.dtype);
  width = row * size;
  packed = {type.dtype, type.dims, type.strides};
  std::int64_t step = row;
  for (const Loop& loop : loops) {
    for (const std::size_t axis : loop.axes) packed.strides[axis] = type.strides[axis] / loop.stride * step;
    step *= loop.count;
    if (&loop == &loops.front()) {
      rows = loop.count;
      pitch = loop.stride * size;
    } else {
      const std::size_t inner = offsets.size();
      for (std::size_t i = inner; i < inner * loop.count; ++i)
        offsets.push_back(offsets[i - inner] + loop.stride * size);
    }
  }
  may_repeat = loops.size() > 1 && overlaps_itself(type) != Overlap::no;

  step = 1;
  for (std::size_t axis = type.dims.size(); axis-- > 0; step *= type.dims[axis])
    is_packed_densely = is_packed_densely && (type.dims[axis] == 1 || packed.strides[axis] == step);
}

/// `Byte` is const for a write.
template <typename Byte>
class Transfer {
 public:
  Transfer(const Session& session, const detail::TensorView& view) : session_(session), view_(view) {}

  void run(const Rectangles& shape, Byte* packed) {
    CommandOrder order(*session_.events, session_.queue(), session_.is_in_order);
    order.add_waits(view_, writes, waits_);
    // NVIDIA's driver ends a blocking read some 60 µs sooner than it signals an event.
    blocks_ = !writes && shape.offsets.size() == 1 && shape.rows == 1 && waits_.empty();
    cl_int status = CL_SUCCESS;
    for (const std::size_t offset : shape.offsets) {
      if (status == CL_SUCCESS) status = enqueue_rectangle(shape, offset, packed);
      packed += shape.rows * shape.width;
    }
    // A blocking write would only promise that the host's memory is free, not that other queues see the
    // values. After a failure too, the driver must be done with that memory.
    const cl_int ended = last_() != nullptr ? last_.wait() : CL_SUCCESS;
    require(status != CL_SUCCESS ? status : ended, writes ? "write to a buffer" : "read a buffer");
    order.note_transfer(view_, writes);
  }

 private:
  static constexpr bool writes = std::is_const_v<Byte>;

  cl_int enqueue_rectangle(const Rectangles& shape, std::size_t offset, Byte* packed) {
    cl_command_queue queue = session_.queue();
    cl_mem buffer = view_.storage.native;
    // Drivers built on 2D copies want each row to lie within one pitch, so one that crosses is cut in two.
    cl_int status = CL_SUCCESS;
    for (std::size_t column = 0; shape.rows > 1 && column < shape.width && status == CL_SUCCESS;) {
      const std::array<std::size_t, 3> origin{(offset + column) % shape.pitch,
                                              (offset + column) / shape.pitch, 0};
      const std::array<std::size_t, 3> host_origin{column, 0, 0};
      const std::array<std::size_t, 3> region{std::min(shape.width - column, shape.pitch - origin[0]),
                                              shape.rows - 1, 1};
      status = enqueue([&](cl_event* done) {
        return choose(clEnqueueWriteBufferRect, clEnqueueReadBufferRect)(
            queue, buffer, CL_FALSE, origin.data(), host_origin.data(), region.data(), shape.pitch, 0,
            shape.width, 0, packed, waits_.size(), waits_.data(), done);
      });
      column += region[0];
    }
    if (status != CL_SUCCESS) return status;
    // NVIDIA wants a whole pitch for each row of a rectangle, which the last may not have.
    const std::size_t last = shape.rows - 1;
    return enqueue([&](cl_event* done) {
      return choose(clEnqueueWriteBuffer, clEnqueueReadBuffer)(
          queue, buffer, blocks_ ? CL_TRUE : CL_FALSE, offset + last * shape.pitch, shape.width,
          packed + last * shape.width, waits_.size(), waits_.data(), done);
    });
  }

  /// Each command follows the last, so that one event stands for them all.
  template <typename Command>
  cl_int enqueue(const Command& command) {
    cl::Event done;
    const cl_int status = session_.with_retry([&] { return command(blocks_ ? nullptr : &done()); });
    if (status != CL_SUCCESS || blocks_) return status;
    last_ = std::move(done);
    waits_.clear();
    if (!session_.is_in_order) waits_.add_from_same_queue(last_());
    return status;
  }

  static auto choose(auto write, auto read) { return std::get<(writes ? 0 : 1)>(std::pair(write, read)); }

  const Session& session_;
  const detail::TensorView& view_;
  WaitList waits_;
  cl::Event last_;
  bool blocks_ = false;
};

/// Gives all the elements that share a place the value of the last.
std::vector<std::byte> with_repeats_agreeing(const TensorType& type, const std::byte* dense) {
  const auto span = std::make_unique_for_overwrite<std::byte[]>(type.span_bytes());
  std::vector<std::byte> result(detail::dense_bytes(type));
  detail::copy_to_strided(type, span.get(), dense);
  detail::copy_from_strided(type, span.get(), result.data());
  return result;
}

/// A buffer on the host's own memory may be given that very memory, which only a dense copy is safe from.
bool needs_staging(const detail::TensorView& view, const Rectangles& shape) {
  return !shape.is_packed_densely || (view.storage.root == nullptr && shape.rows > 1);
}

}  // namespace

void write_view(const Session& session, const detail::TensorView& view, const std::byte* host) {
  const Rectangles shape(view);
  Transfer<const std::byte> transfer(session, view);
  std::vector<std::byte> agreeing;
  if (shape.may_repeat) {
    agreeing = with_repeats_agreeing(view.type, host);
    host = agreeing.data();
  }
  if (!needs_staging(view, shape)) return transfer.run(shape, host);
  const auto packed = std::make_unique_for_overwrite<std::byte[]>(shape.packed_bytes());
  detail::copy_to_strided(shape.packed, packed.get(), host);
  transfer.run(shape, packed.get());
}

void start_dense_write(const Session& session, const detail::TensorView& view, const std::byte* host) {
  require(session.with_retry([&] {
    return clEnqueueWriteBuffer(session.queue(), view.storage.native, CL_FALSE, view.offset,
                                view.end - view.begin, host, 0, nullptr, nullptr);
  }),
          "write to a buffer");
}

void start_dense_copy(const Session& session, const detail::TensorView& from, const detail::TensorView& to) {
  require(session.with_retry([&] {
    return clEnqueueCopyBuffer(session.queue(), from.storage.native, to.storage.native, from.offset,
                               to.offset, from.end - from.begin, 0, nullptr, nullptr);
  }),
          "copy a buffer");
}

void read_view(const Session& session, const detail::TensorView& view, std::byte* host) {
  const Rectangles shape(view);
  Transfer<std::byte> transfer(session, view);
  if (!needs_staging(view, shape)) return transfer.run(shape, host);
  const auto packed = std::make_unique_for_overwrite<std::byte[]>(shape.packed_bytes());
  transfer.run(shape, packed.get());
  detail::copy_from_strided(shape.packed, packed.get(), host);
}

}  // namespace kiln::opencl
