#include "runtime/model/onnx/ops/heads.h"

namespace kiln::importer {

Expression split_heads(Expression x, std::int64_t heads) {
  const Extents dims = x.dims();
  if (dims.size() == 4) return x;
  if (dims.size() != 3) refuse("a tensor with heads must have rank 3 or 4, not {}", dims.size());
  return x.reshape({dims[0], dims[1], heads, floor_div(dims[2], heads)}).transpose({0, 2, 1, 3});
}

Expression merge_heads(Expression x) {
  const Extents& dims = x.dims();
  return x.transpose({0, 2, 1, 3}).reshape({dims[0], dims[2], dims[1] * dims[3]});
}

Expression repeat_heads(Expression x, const Extent& times) {
  const Extents dims = x.dims();
  if (times == 1) return x;
  return x.reshape({dims[0], dims[1], 1, dims[2], dims[3]})
      .broadcast({dims[0], dims[1], times, dims[2], dims[3]})
      .reshape({dims[0], dims[1] * times, dims[2], dims[3]});
}

Expression rotate_heads(Expression x, Expression cosines, Expression sines, bool is_interleaved) {
  Translation& t = *x.t;
  const Extents& dims = x.dims();
  const Extents& angles = cosines.dims();
  if (angles.size() != 3) refuse("its cosines must have rank 3, not {}", angles.size());
  const Extent& pairs = angles[2];
  const auto paired = [&](Expression value, Extents outer, const Extent& partners) {
    outer.insert(outer.end(), {is_interleaved ? pairs : partners, is_interleaved ? partners : pairs});
    return value.cast(DType::f32).reshape(outer);
  };
  const Expression own = paired(x.slice(3, 0, 2 * pairs), {dims[0], dims[1], dims[2]}, 2);
  const Expression partner = own.slice(is_interleaved ? 4 : 3, 1, -3, -1);
  const Expression signs =
      x.with(t.list(DType::f32, {-1.0, 1.0})).reshape(is_interleaved ? Extents{2} : Extents{2, 1});
  const Extents outer{angles[0], 1, angles[1]};
  const Expression turned = (own * paired(cosines, outer, 1) + partner * signs * paired(sines, outer, 1))
                                .cast(x.dtype())
                                .reshape({dims[0], dims[1], dims[2], 2 * pairs});
  return 2 * pairs == dims[3] ? turned : joined({turned, x.slice(3, 2 * pairs, dims[3])}, 3);
}

Expression rotate_heads(Expression x, Expression cosines, Expression sines, Expression positions,
                        bool is_interleaved) {
  return rotate_heads(x, cosines.through("gather", positions), sines.through("gather", positions),
                      is_interleaved);
}

}  // namespace kiln::importer
