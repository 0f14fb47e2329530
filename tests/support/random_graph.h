#pragma once

#include <string>
#include <vector>

#include "tests/support/random_case.h"

namespace kiln::test {

/// A descriptor as it was written, with inputs that suit it.
struct RandomCase {
  std::string json;
  std::vector<reference::Bytes> inputs;
};

/// One of the five core ops, at sizes that favour the edges of their skeletons.
RandomCase random_core_op(Dice& dice);
/// Any op, on views of any layout.
RandomCase random_op(Dice& dice);

/// A few nodes that are hard to fuse: they reuse values, index by computed ones, and reshape across axes.
/// Without floats, every result is exact.
RandomCase random_graph(Dice& dice, bool with_floats = true);

/// A matrix product, a convolution, a pool or a resize: alone, or among the nodes that fuse with it.
RandomCase random_layer(Dice& dice);
/// A product whose factors are reversed, repeated, gathered or otherwise made by nodes, and a few moves after
/// it.
RandomCase random_product_of_views(Dice& dice);
RandomCase random_decoding_layer(Dice& dice);
/// One of the ops of random_algorithms.h, alone or among others.
RandomCase random_algorithm(Dice& dice);

/// The part of a graph that leads to each node in turn, to find the first that fails.
std::vector<RandomCase> beginnings(const RandomCase& graph);

}  // namespace kiln::test
