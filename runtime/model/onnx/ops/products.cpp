// Matrix products.
#include "generator/base/dtype.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

/// Kiln's `matmul` widens 8-bit integers, and takes no wider ones.
ValueId multiply_integers(Translation& t, ValueId a, ValueId b) {
  Extents left = t.dims(a);
  Extents right = t.dims(b);
  if (left.empty() || right.empty()) refuse("its inputs need a rank of 1 or more");
  const bool has_columns = right.size() > 1;
  t.assume_equal(left.back(), right[right.size() - (has_columns ? 2 : 1)]);
  if (has_columns && left.size() > 1) right.insert(right.end() - 2, 1);
  if (has_columns) left.push_back(1);
  const ValueId terms = t.apply("mul", {t.reshape(a, left), t.reshape(b, right)});
  return t.cast(t.reduce("reduce_sum", terms, {has_columns ? -2 : -1}, false), t.dtype(a));
}

ValueId multiply(Translation& t, ValueId a, ValueId b) {
  return is_integer(t.dtype(a)) ? multiply_integers(t, a, b) : t.apply("matmul", {a, b});
}

Values translate_gemm(Translation& t) {
  const auto scaled = [&](ValueId id, double factor) {
    return factor == 1 ? id : t.apply("mul", {id, t.scalar_like(id, factor)});
  };
  const ValueId a = gemm_factor(t, 0, "transA");
  const ValueId product = scaled(multiply(t, a, gemm_factor(t, 1, "transB")), t.real("alpha", 1));
  const double beta = t.real("beta", 1);
  t.skip("broadcast");
  if (!t.has_input(2) || beta == 0) return {product};
  const ValueId sum = t.apply("add", {product, scaled(t.input(2), beta)});
  if (t.dims(sum).size() != t.dims(product).size()) refuse("input 2 has more axes than the product");
  for (std::size_t axis = 0; axis < t.dims(sum).size(); ++axis)
    t.assume_equal(t.dims(sum)[axis], t.dims(product)[axis]);
  return {sum};
}

}  // namespace

ValueId gemm_factor(Translation& t, std::size_t position, std::string_view attribute) {
  const ValueId factor = t.input(position);
  const std::size_t rank = t.dims(factor).size();
  // ONNX asks for matrices, but runtimes also take a batch of rows.
  if (rank != 2 && (position != 0 || rank == 0)) refuse("input {} needs a rank of 2, not {}", position, rank);
  if (t.integer(attribute, 0) == 0 || rank == 1) return factor;
  Dims perm = axes_between(0, rank);
  std::swap(perm[rank - 2], perm[rank - 1]);
  return t.apply(OpSpec("transpose").with("perm", perm), {factor});
}

std::vector<OnnxOp> product_ops() {
  return {{"Gemm", 1, 3, translate_gemm},
          {"MatMul", 1, 2, [](Translation& t) -> Values { return {multiply(t, t.input(0), t.input(1))}; }}};
}

}  // namespace kiln::importer
