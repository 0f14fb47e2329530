// Tensors past 2^32 elements. These need about 9 GiB on the device, so `tools/test huge` runs them apart.
#include <numeric>

#include <nlohmann/json.hpp>

#include "runtime/core/runtime_state.h"
#include "tests/device/harness.h"
#include "tests/support/errors.h"

namespace kiln::test {
namespace {

using enum DType;
using Bytes = std::vector<std::uint8_t>;

constexpr std::int64_t rows = (1 << 20) + 3;
constexpr std::int64_t width = 4099;

Descriptor with_named_rows(const Descriptor& descriptor) {
  nlohmann::json json = nlohmann::json::parse(descriptor.json());
  for (std::size_t i = 0; i < json["inputs"].size(); ++i)
    json["inputs"][i]["dims"][0] = "rows" + std::to_string(i);
  for (nlohmann::json& output : json["outputs"]) output.erase("dims");
  return Descriptor::parse(json.dump());
}

void check_every_op(const std::optional<Target>& target, bool names_rows = false) {
  Runtime& rt = shared_runtime();
  const auto run = [&](const Descriptor& descriptor, List<Tensor> inputs) {
    std::vector<Tensor> outputs;
    for (const TensorType& type : descriptor.outputs()) outputs.push_back(rt.empty(type));
    detail::compile_tuned(rt, names_rows ? with_named_rows(descriptor) : descriptor, {{}, target})
        .run(inputs, outputs)
        .wait();
    return outputs;
  };
  // Each row has a 7 in a column of its own, except the one before the last, whose index is out of range.
  std::vector<std::int32_t> columns(rows);
  for (std::int64_t row = 0; row < rows; ++row) columns[row] = static_cast<std::int32_t>(row % width);
  columns[rows - 2] = width;
  const Tensor labels = rt.upload({i32, {rows}}, columns);
  Bytes maxima(rows, 7);
  maxima[rows - 2] = 0;
  const auto check_rows = [&](const Tensor& table) {
    ASSERT_GT(table.type().element_count(), std::int64_t{1} << 32);
    EXPECT_TRUE(rt.download<std::uint8_t>(
                    run(Descriptor::reduce_max(table.type(), {.axis = 1}), {table})[0]) == maxima);
    const Tensor flat(table.buffer(), {u8, {rows * width}});
    const std::int64_t last_mark = (rows - 1) * width + columns.back();
    const Tensor places =
        rt.upload<std::int64_t>({i64, {3}}, {last_mark, last_mark - 1, last_mark - rows * width});
    EXPECT_EQ(
        rt.download<std::uint8_t>(run(Descriptor::gather(flat.type(), places.type()), {flat, places})[0]),
        (Bytes{7, 0, 7}));
  };

  std::vector<Tensor> held =
      run(Descriptor::one_hot(labels.type(), {.depth = width, .dtype = u8, .on = 7}), {labels});
  check_rows(held[0]);
  // A row's mark picks its own row of the weights.
  constexpr std::int64_t filters = 4;
  Bytes weights(width * filters);
  std::iota(weights.begin(), weights.end(), 0);
  std::vector<std::int32_t> sums(rows * filters);
  for (std::int64_t i = 0; i < rows * filters; ++i)
    sums[i] = maxima[i / filters] * weights[i / filters % width * filters + i % filters];
  const Tensor right = rt.upload({u8, {width, filters}}, weights);
  EXPECT_TRUE(rt.download<std::int32_t>(run(Descriptor::of(op::matmul(), {held[0].type(), right.type()}),
                                            {held[0], right})[0]) == sums);
  held = run(Descriptor::split(held[0].type(), {.axis = 1, .sizes = {2000, -1}}), held);
  held = run(Descriptor::concat({held[0].type(), held[1].type()}, {.axis = 1}), held);
  check_rows(held[0]);
}

TEST(Huge, EveryOpAddressesPastTwoToThe32) {
  check_every_op(std::nullopt);
}

TEST(Huge, SoDoTheGpuSkeletons) {
  check_every_op(find_target("generic"));
}

TEST(Huge, SoDoKernelsWithNamedExtents) {
  check_every_op(find_target("generic"), true);
}

}  // namespace
}  // namespace kiln::test
