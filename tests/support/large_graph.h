#pragma once

#include <cstdint>

#include <kiln/graph.h>

namespace kiln::test {

/// Output i is the maximum of input i, an i32[i + 2], so each has a small kernel of its own.
inline Descriptor graph_of_maxima(std::int64_t kernels) {
  Graph graph;
  for (std::int64_t i = 0; i < kernels; ++i)
    graph.output(graph.apply(op::reduce_max(), {graph.input({DType::i32, {i + 2}})}));
  return graph.descriptor();
}

}  // namespace kiln::test
