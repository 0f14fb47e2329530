// What the ops with attention heads share.
#pragma once

#include "runtime/model/onnx/ops/expression.h"

namespace kiln::importer {

/// From [batch, length, heads * size] to [batch, heads, length, size]. A tensor of rank 4 is so already.
Expression split_heads(Expression x, std::int64_t heads);
Expression merge_heads(Expression x);
/// Each head so many times in a row.
Expression repeat_heads(Expression x, const Extent& times);

/// Turns pairs of x's first elements in each head, by angles that are given as [batch, length, pairs].
Expression rotate_heads(Expression x, Expression cosines, Expression sines, bool is_interleaved);
/// The same by the rows of two tables, at positions of [batch, length].
Expression rotate_heads(Expression x, Expression cosines, Expression sines, Expression positions,
                        bool is_interleaved);

}  // namespace kiln::importer
