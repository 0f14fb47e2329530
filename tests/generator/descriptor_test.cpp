#include <kiln/descriptor.h>

#include <cmath>

#include <kiln/graph.h>

#include "generator/base/dtype.h"
#include "tests/support/errors.h"
#include "tests/support/random_case.h"

namespace kiln::test {
namespace {

using enum DType;
using testing::HasSubstr;

const std::string maximum = R"({"type": "reduce_max", "axis": 1, "dims": [64, 4096], "dtype": "f32"})";

std::string repeated(const std::string& item, int count) {
  std::string text = item;
  for (int i = 1; i < count; ++i) text += "," + item;
  return text;
}

TEST(Descriptors, EverySpellingHasOneCanonicalForm) {
  const std::string canonical = Descriptor::parse(maximum).json();
  EXPECT_EQ(
      canonical,
      R"({"type":"reduce_max","axes":[1],"keep_dims":false,"inputs":[{"dtype":"f32","dims":[64,4096]}],)"
      R"("outputs":[{"dtype":"f32","dims":[64]}]})");
  for (
      const char* spelling : {
          R"({"Type": "ReduceMax", "AXES": [-1], "keepdims": 0, "inputs": [{"dtype": "Float32", "dims": [64.0, "4096"]}]})",
          R"({"type": "reduce_max", "axis": 0, "dim_order": "innermost_first", "dims": [4096, 64], "strides": [1, 4096], "dtype": "float"})",
          "\xEF\xBB\xBF// rows\r\n{\"type\": \"reduce-max\", \"axis\": 1, \"dims\": [64, 4096], \"dtype\": "
          "\"F32\", \"output\": {\"dims\": [64]}}",
      }) {
    EXPECT_EQ(Descriptor::parse(spelling).json(), canonical) << spelling;
  }
  EXPECT_EQ(Descriptor::reduce_max({f32, {64, 4096}}, {.axis = -1}).json(), canonical);
}

TEST(Descriptors, TheCanonicalFormParsesToItself) {
  for (int seed = 0; seed < 1000; ++seed) {
    const Descriptor descriptor = Dice(seed).descriptor();
    ASSERT_EQ(Descriptor::parse(descriptor.json()).json(), descriptor.json());
  }
  for (const double value : {-0.0, 0.1, 6e-8, std::nan(""), -HUGE_VAL}) {
    const std::string json = Descriptor::one_hot({i32, {2}}, {.depth = 2, .dtype = f16, .on = value}).json();
    EXPECT_EQ(Descriptor::parse(json).json(), json);
  }
}

TEST(Descriptors, KnowTheUsualNames) {
  const std::map<std::string, DType> names{{"half", f16},     {"uint8", u8},     {"S32", i32},
                                           {"QASYMM8", u8},   {"bool", boolean}, {"QASYMM8_SIGNED", i8},
                                           {"bfloat16", bf16}};
  for (const auto& [name, dtype] : names) EXPECT_EQ(parse_dtype(name), dtype) << name;
  EXPECT_EQ(Descriptor::parse(R"({"type": "split_v", "sizes": [1, 1], "dims": [2], "dtype": "u8"})").type(),
            "split");
  EXPECT_EQ(Descriptor::parse(R"({"type": "Concatenate", "axis": 0, "dims": [2], "dtype": "u8"})").type(),
            "concat");
}

TEST(Descriptors, ValidationGivesTheOutputsOrTheCause) {
  const Validation good = validate(
      R"({"type": "OneHot", "depth": 5, "axis": 1, "dims": [2, 3], "dtype": "i64", "output": {"dtype": "u8"}})");
  EXPECT_TRUE(good);
  EXPECT_THAT(good.outputs, testing::ElementsAre(TensorType{u8, {2, 5, 3}}));
  const Validation bad = validate("{");
  EXPECT_FALSE(bad);
  EXPECT_EQ(bad.code, ErrorCode::invalid_argument);
}

TEST(Descriptors, BadOnesNameTheCause) {
  const std::string data = R"("dims": [4, 6], "dtype": "f32")";
  const std::string ids = R"("type": "one_hot", "dims": [4], "dtype": "i32", "depth": 3)";
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("type": "gahter")", R"(did you mean "gather"?)"},
      {R"("tpye": "gather")", R"(did you mean "type"?)"},
      {R"("type": "reduce_max", "axsi": 1, )" + data, R"(unknown key "axsi"; did you mean "axis"?)"},
      {R"("type": "reduce_max", "axis": 1, "Axis": 0, )" + data, "given twice"},
      {R"("type": "reduce_max", "axis": 2, )" + data, "axis 2 is out of range for rank 2"},
      {R"("type": "reduce_max", "axes": [1, -1], )" + data, "twice"},
      {R"("type": "reduce_max", "axis": 0.5, )" + data, "axis: expected a whole number"},
      {R"("type": "reduce_max", "dims": [2, -1], "dtype": "f32")", "dims must not be negative"},
      {R"("type": "reduce_max", "dims": [2], "dtype": "f23")", "unknown dtype"},
      {R"("type": "reduce_max", "dims": [1, 1, 1, 1, 1, 1, 1, 1, 1], "dtype": "f32")",
       "rank 9 is over the limit of 8"},
      {R"("type": "reduce_max", "dims": [4294967296, 536870912], "dtype": "f32")", "overflows 63 bits"},
      {R"("type": "reduce_max", "dims": [3], "strides": [4611686018427387904], "dtype": "u8")",
       "overflows 63 bits"},
      {R"("type": "reduce_max", "strides": [1], )" + data, "1 strides for 2 dims"},
      {R"("type": "reduce_max", "scale": 0.5, )" + data, "integer dtype"},
      {R"("type": "reduce_max", "dims": [2], "dtype": "u8", "scale": 0)", "scale must be"},
      {R"("type": "reduce_max", "dims": [2], "dtype": "u8", "scale": true)", "expected a number"},
      {R"("type": "rms_norm", "epsilon": true, "inputs": [{"dtype": "f32", "dims": [2]}, {"dtype": "f32", "dims": [2]}])",
       "expected a number"},
      {R"("type": "reduce_max", "dims": [2], "dtype": "u8", "scale": 1, "zero_point": 256)",
       "zero_point: 256 does not fit u8"},
      {R"("type": "reduce_max", "axis": 0, "output": {"dims": [4]}, )" + data,
       "output: dims are [4], but the op gives [6]"},
      {R"("type": "reduce_max", "output": {"dtype": "f16"}, )" + data, "output: dtype is f16"},
      {R"("type": "concat", "axis": 0, "output": {"strides": [3, 1]}, )" + data, "make elements overlap"},
      {R"("type": "concat", )" + data, R"("axis" is missing)"},
      {R"("type": "concat", "axis": 0, "inputs": [{"dtype": "u8", "dims": [1, 2]}, {"dtype": "u8", "dims": [1, 3]}])",
       "inputs[1]"},
      {R"("type": "concat", "axis": 0, "inputs": [)" + repeated(R"({"dtype": "u8", "dims": [1]})", 4097) +
           "]",
       "limit of 4096"},
      {R"("type": "gather", )" + data, "takes 2 inputs"},
      {R"("type": "gather", "inputs": [{)" + data + "}, {" + data + "}]",
       "indices must have an integer dtype"},
      {R"("type": "split", "axis": 1, "count": 5, )" + data, "count 5 does not fit"},
      {R"("type": "split", "sizes": [-1, -1], )" + data, "only one of the sizes"},
      {R"("type": "split", "sizes": [4], "count": 1, )" + data, "exactly one"},
      {ids + R"(, "on": 300, "output": {"dtype": "u8"})", "on: 300 does not fit u8"},
      {ids + R"(, "negative": "wrapp")", R"(did you mean "wrap"?)"},
      {R"("type": )" + std::string(64, '[') + std::string(64, ']'), "deeper than the limit of 64"},
      {"\n\n  \"type\": gather", "line 3, column 11"},
  };
  for (const auto& [members, cause] : cases)
    EXPECT_THAT(validate("{" + members + "}").message, HasSubstr(cause)) << members.substr(0, 200);
  EXPECT_THAT(validate(maximum + std::string(64 << 20, ' ')).message, HasSubstr("64 MiB"));
}

TEST(TypedOps, PadTakesEitherListAlone) {
  const TensorType type{f32, {2, 3}};
  EXPECT_EQ(Descriptor::of(op::pad({.before = {1, 2}}), {type}).json(),
            Descriptor::of(op::pad({.before = {1, 2}, .after = {0, 0}}), {type}).json());
  EXPECT_EQ(Descriptor::of(op::pad({.after = {1, 2}}), {type}).json(),
            Descriptor::of(op::pad({.before = {0, 0}, .after = {1, 2}}), {type}).json());
  EXPECT_EQ(Descriptor::of(op::pad({}), {{f32, {}}}).outputs()[0], (TensorType{f32, {}}));
  EXPECT_ERROR(Descriptor::of(op::pad({}), {type}), "the rank is 2");
}

TEST(TypedOps, AFactorysDefaultsAreThoseOfTheDefinition) {
  const std::vector<TensorType> x{{f32, {2, 3}}};
  for (const Op& made : {op::celu(), op::elu(), op::selu(), op::hard_sigmoid(), op::leaky_relu(), op::swish(),
                         op::thresholded_relu(), op::gelu(), op::softmax(), op::log_softmax(), op::arg_max(),
                         op::reduce_sum(), op::transpose()}) {
    const Descriptor typed = Descriptor::of(made, x);
    EXPECT_EQ(Descriptor::of(Op::named(typed.type()), x).json(), typed.json());
  }
}

TEST(TypedOps, AnyOpCanBeNamedWithItsAttributes) {
  EXPECT_EQ(Op::named("ReduceMax", {{"keepdims", 1}, {"axis", 1.0}}).json(),
            op::reduce_max({.axis = 1, .keep_dims = true}).json());
  EXPECT_EQ(Op::named("pad", {{"mode", "Edge"}, {"after", DimList{1, "2"}}}).json(),
            R"({"type":"pad","after":[1,2],"mode":"edge"})");
  EXPECT_ERROR(Op::named("iota"), "unknown type");
  EXPECT_ERROR(Op::named("softmax", {{"axes", 1}}), R"(softmax: unknown key "axes"; did you mean "axis"?)");
  EXPECT_ERROR(Op::named("softmax", {{"axis", "last"}}), R"(axis: expected a whole number, found "last")");
  EXPECT_ERROR(Op::named("softmax", {{"axis", 0.5}}), "axis: 0.5 does not fit i64");
  EXPECT_ERROR(Op::named("pad", {{"after", DimList{"n"}}}), "after: expected whole numbers");
  EXPECT_ERROR(op::reshape(std::vector<std::int64_t>(9, 1)), "over the limit of 8 on the rank");
}

TEST(GraphBuilder, RefusesWhatOnlyALoneOpMayHave) {
  Graph graph;
  const Graph::Value x = graph.input({f32, {3, 3}});
  graph.output(x);
  const std::string before = graph.descriptor().json();
  const Op strided = Op::parse(R"({"type": "neg", "output": {"strides": [1, 3]}})");
  const Op reversed = Op::parse(R"({"type": "reduce_max", "axis": 0, "dimOrder": "innermost_first"})");
  EXPECT_ERROR(graph.apply(strided, {x}), "node 0: a node has no strides");
  EXPECT_ERROR(graph.apply_all(reversed, {x}), R"(node 0: a node has no "dim_order")");
  EXPECT_EQ(graph.descriptor().json(), before);
}

TEST(GraphBuilder, RefusesTheCallThatPassesALimit) {
  Graph graph;
  const Graph::Value x = graph.input({f32, {2}});
  graph.output(x);
  for (int i = 1; i < 4096; ++i) graph.output(graph.input(x.type()));
  EXPECT_ERROR(graph.input(x.type()), "4096 inputs");
  EXPECT_ERROR(graph.output(x), "4096 outputs");
  for (int i = 0; i < 100'000; ++i) graph.constant(f32, 1);
  EXPECT_ERROR(graph.constant(f32, 1), "100000 nodes");
  EXPECT_ERROR(graph.apply(op::neg(), {x}), "100000 nodes");
  EXPECT_EQ(graph.descriptor().outputs().size(), 4096);
}

TEST(GraphBuilder, MakesDataOfNamedExtents) {
  Graph graph;
  graph.input(TensorType::named(f32, {"batch", "seq"}));
  const Graph::Value places = graph.iota({2, "seq"}, -1);
  EXPECT_EQ(places.type(), TensorType::named(i64, {2, "seq"}));
  graph.output(places);
  graph.output(graph.extents({"batch", "seq - 1", 8}));
  EXPECT_ERROR(graph.iota({"seq"}, 1), "node 2: iota: axis 1 is out of range");
  EXPECT_ERROR(graph.extents({}), "node 2: extents: sizes must have from 1");
  EXPECT_EQ(graph.descriptor().json(), Descriptor::parse(R"({"type": "graph",
      "inputs": [{"name": "x", "dtype": "f32", "dims": ["batch", "seq"]}],
      "nodes": [{"type": "iota", "dims": [2, "seq"], "axis": 1, "out": ["places"]},
                {"type": "extents", "sizes": ["batch", "seq - 1", 8], "out": ["shape"]}],
      "outputs": ["places", "shape"]})")
                                           .json());
}

TEST(StoredValues, RoundToNearestEven) {
  EXPECT_EQ(to_bits(f16, 1.0), 0x3C00);
  EXPECT_EQ(to_bits(f16, 2049.0), 0x6800);
  EXPECT_EQ(to_bits(f16, 2051.0), 0x6802);
  EXPECT_EQ(to_bits(f16, 0x1p-24), 1);
  EXPECT_EQ(to_bits(bf16, -3.0), 0xC040);
  EXPECT_EQ(to_bits(f32, 0.1), std::bit_cast<std::uint32_t>(0.1F));
  EXPECT_EQ(to_bits(f64, 5e-324), 1);
  EXPECT_EQ(to_bits(i8, std::int64_t{-1}), 0xFF);
  EXPECT_ERROR(to_bits(f16, 65520.0), "too large");
  for (std::uint64_t bits = 0; bits <= 0x7C00; ++bits) ASSERT_EQ(to_bits(f16, from_bits(f16, bits)), bits);
}

}  // namespace
}  // namespace kiln::test
