// Matrix products and convolutions.
#include <array>
#include <atomic>
#include <future>
#include <thread>

#include "generator/base/dtype.h"
#include "runtime/reference/bilinear.h"
#include "runtime/reference/windows.h"

namespace kiln::reference {
namespace {

/// A matrix whose rows lie `pitch` elements apart.
template <typename Element>
struct Matrix {
  Element* data;
  std::size_t pitch;

  Element* operator[](std::size_t row) const { return data + row * pitch; }
};

/// Takes several steps of the depth in one pass over a row of sums. The compiler vectorizes the pass.
template <std::size_t Steps>
void add_to_row(const double* a, Matrix<const double> b, double* __restrict sums, std::size_t columns) {
  std::array<double, Steps> factors{};
  std::copy_n(a, Steps, factors.begin());
  for (std::size_t column = 0; column < columns; ++column) {
    double sum = sums[column];
    for (std::size_t step = 0; step < Steps; ++step) sum += factors[step] * b[step][column];
    sums[column] = sum;
  }
}

/// Adds a [rows, depth] times b [depth, columns] to `sums`.
void add_product(Matrix<const double> a, Matrix<const double> b, Matrix<double> sums, std::size_t rows,
                 std::size_t columns, std::size_t depth) {
  constexpr std::size_t steps = 8;
  constexpr std::size_t width = 256;  // The rows of b that one pass reads stay in the first-level cache.
  for (std::size_t first = 0; first < columns; first += width) {
    const std::size_t run = std::min(width, columns - first);
    for (std::size_t k = 0; k < depth;) {
      const bool is_full = k + steps <= depth;
      for (std::size_t row = 0; row < rows; ++row)
        (is_full ? add_to_row<steps> : add_to_row<1>)(a[row] + k, {b[k] + first, b.pitch}, sums[row] + first,
                                                      run);
      k += is_full ? steps : 1;
    }
  }
}

/// Calls `work` for each number below `count`, on several threads if all of it takes many `steps`.
void for_each_in_parallel(std::size_t count, std::size_t steps,
                          const std::function<void(std::size_t)>& work) {
  constexpr std::size_t worth_a_thread = 1U << 24U;
  const auto threads =
      std::min<std::size_t>({count, steps / worth_a_thread, std::thread::hardware_concurrency()});
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::future<void>> helpers;
  for (std::size_t i = 1; i < threads; ++i) helpers.push_back(std::async(std::launch::async, take_turns));
  take_turns();
  for (std::future<void>& helper : helpers) helper.get();
}

DType sum_type(const Call& call) {
  return is_float(call[0].dtype()) ? call[0].dtype() : DType::i32;
}

bool has_half_arithmetic(const Call& call) {
  return call[0].dtype() == DType::f16 && call.attributes.value("half_arithmetic", false);
}

Array matmul(const Call& call) {
  Dims a = call[0].dims();
  Dims b = call[1].dims();
  const bool has_rows = a.size() > 1;
  const bool has_columns = b.size() > 1;
  if (!has_rows) a.insert(a.begin(), 1);
  if (!has_columns) b.push_back(1);
  Estimates left(call[0]);
  Estimates right(call[1]);
  if (call.inputs.size() > 2)
    left.subtract(call[2], call[2].dims().size() == 1 ? Dims{call[2].dims()[0], 1} : call[2].dims(), a);
  if (call.inputs.size() > 3) right.subtract(call[3], call[3].dims(), b);

  const std::size_t rows = a.end()[-2];
  const std::size_t depth = a.back();
  const std::size_t columns = b.back();
  a.resize(a.size() - 2);
  b.resize(b.size() - 2);
  const Dims batch = broadcast_dims(a, b);
  Dims dims = batch;
  if (has_rows) dims.push_back(static_cast<std::int64_t>(rows));
  if (has_columns) dims.push_back(static_cast<std::int64_t>(columns));

  const auto add_sums = [&](const Reals& x, const Reals& w, Reals& y) {
    constexpr std::size_t height = 64;
    Cursor of_a(a, batch);
    Cursor of_b(b, batch);
    std::vector<std::pair<std::size_t, std::size_t>> pairs(product(batch, 0, batch.size()));
    for (auto& pair : pairs) pair = {of_a.next(), of_b.next()};
    const std::size_t bands = (rows + height - 1) / height;
    for_each_in_parallel(pairs.size() * bands, y.size() * depth, [&](std::size_t job) {
      const auto [i, j] = pairs[job / bands];
      const std::size_t row = job % bands * height;
      add_product({x.data() + (i * rows + row) * depth, depth}, {w.data() + j * depth * columns, columns},
                  {&y[(job / bands * rows + row) * columns], columns}, std::min(height, rows - row), columns,
                  depth);
    });
  };
  return bounded_sums({{sum_type(call), dims}, depth, add_sums, has_half_arithmetic(call)}, std::move(left),
                      std::move(right));
}

/// For each run of windows, gathers a group's patches and multiplies its weights by them.
Array conv(const Call& call) {
  const Dims& x_dims = call[0].dims();
  const Dims& w_dims = call[1].dims();
  Windows windows(call, spatial_dims(call[1]));
  windows.slide_over(spatial_dims(call[0]));
  const std::size_t groups = call.attributes.value("groups", 1);
  const std::size_t inputs = w_dims[1];
  const std::size_t outputs = w_dims[0] / groups;
  const std::size_t depth = inputs * windows.taps();
  const std::size_t pixels = windows.pixels();
  const std::size_t count = windows.count();

  const auto add_sums = [&](const Reals& x, const Reals& w, Reals& y) {
    constexpr std::size_t most = 128;
    const std::size_t runs = (count + most - 1) / most;
    for_each_in_parallel(x_dims[0] * runs, y.size() * depth, [&](std::size_t job) {
      const std::size_t first = job % runs * most;
      const std::size_t run = std::min(most, count - first);
      const std::vector<std::int64_t> table = windows.pixels_under(first, run);
      Reals patches(depth * run);
      for (std::size_t group = 0; group < groups; ++group) {
        const std::size_t image = job / runs * groups + group;
        double* patch = patches.data();
        for (std::size_t channel = image * inputs; channel < (image + 1) * inputs; ++channel) {
          for (const std::int64_t pixel : table) *patch++ = pixel < 0 ? 0 : x[channel * pixels + pixel];
        }
        add_product({w.data() + group * outputs * depth, depth}, {patches.data(), run},
                    {&y[image * outputs * count + first], count}, outputs, run, depth);
      }
    });
  };

  Estimates data(call[0]);
  Estimates weights(call[1]);
  const bool takes_zero_points = call.type == "conv_integer";
  if (takes_zero_points && call.inputs.size() > 2) data.subtract(call[2], {}, x_dims);
  if (takes_zero_points && call.inputs.size() > 3)
    weights.subtract(call[3], {w_dims[0], 1}, {w_dims[0], static_cast<std::int64_t>(depth)});
  const TensorType result{sum_type(call), with_batch_and_channels(x_dims[0], w_dims[0], windows.counts)};
  return bounded_sums({result, depth, add_sums, has_half_arithmetic(call)}, std::move(data),
                      std::move(weights), !takes_zero_points && call.inputs.size() > 2 ? &call[2] : nullptr);
}

/// For each run of input pixels, multiplies it by every tap of a group's weights, and adds that to the
/// output.
Array conv_transpose(const Call& call) {
  const Dims& x_dims = call[0].dims();
  const Dims& w_dims = call[1].dims();
  Windows windows(call, spatial_dims(call[1]));
  windows.counts = spatial_dims(call[0]);
  windows.image = call.list("output_padding", Dims(windows.counts.size()));
  for (std::size_t axis = 0; axis < windows.image.size(); ++axis) {
    windows.image[axis] += (windows.counts[axis] - 1) * windows.steps[axis] +
                           (windows.window[axis] - 1) * windows.dilations[axis] + 1 - windows.before[axis] -
                           windows.after[axis];
  }
  const std::int64_t groups = call.attributes.value("groups", 1);
  const std::size_t inputs = w_dims[0] / groups;
  const std::size_t outputs = w_dims[1];
  const std::size_t columns = outputs * windows.taps();
  const std::size_t pixels = windows.pixels();
  const std::size_t count = windows.count();

  const auto add_sums = [&](const Reals& x, const Reals& w, Reals& y) {
    constexpr std::size_t most = 128;
    for_each_in_parallel(x_dims[0] * groups, x.size() * columns, [&](std::size_t image) {
      Reals weights(columns * inputs);
      const double* given = w.data() + image % groups * weights.size();
      for (std::size_t input = 0; input < inputs; ++input) {
        for (std::size_t column = 0; column < columns; ++column) weights[column * inputs + input] = *given++;
      }
      for (std::size_t first = 0; first < count; first += most) {
        const std::size_t run = std::min(most, count - first);
        const std::vector<std::int64_t> table = windows.pixels_under(first, run);
        Reals patches(columns * run);
        add_product({weights.data(), inputs}, {x.data() + image * inputs * count + first, count},
                    {patches.data(), run}, columns, run, inputs);
        const double* patch = patches.data();
        for (std::size_t channel = image * outputs; channel < (image + 1) * outputs; ++channel) {
          for (const std::int64_t pixel : table) {
            if (pixel >= 0) y[channel * pixels + pixel] += *patch;
            ++patch;
          }
        }
      }
    });
  };
  const TensorType result{sum_type(call),
                          with_batch_and_channels(x_dims[0], groups * w_dims[1], windows.image)};
  Array y = bounded_sums({result, inputs * windows.taps(), add_sums, has_half_arithmetic(call)},
                         Estimates(call[0]), Estimates(call[1]), call.inputs.size() > 2 ? &call[2] : nullptr);
  // As in a convolution, the zeros around the input meet the weights, which matters only if one is not
  // finite.
  std::vector<bool> is_open(result.dims[1]);
  for (std::size_t i = 0; is_float(y.dtype()) && i < call[1].count(); ++i) {
    if (!call[1].real(i).is_finite())
      is_open[i / columns / inputs * outputs + i % columns / windows.taps()] = true;
  }
  for (std::size_t i = 0; i < y.count(); i += pixels) {
    for (std::size_t pixel = 0; is_open[i / pixels % is_open.size()] && pixel < pixels; ++pixel)
      y.set_anything(i + pixel);
  }
  return y;
}

}  // namespace

OpTable product_ops() {
  return {{"matmul", matmul},
          {"matmul_integer", matmul},
          {"conv", conv},
          {"conv_integer", conv},
          {"conv_transpose", conv_transpose}};
}

}  // namespace kiln::reference
