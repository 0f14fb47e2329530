// Work on a whole model that the fuser cannot do, because it changes the weights or the types. Each takes a
// tidy graph, and leaves one. They are listed in the order in which they run.
#pragma once

#include <kiln/model.h>

#include "runtime/model/graph.h"

namespace kiln::model {

/// A product of two dequantized tensors becomes one of their integers, which is then scaled. So QDQ,
/// QLinear and dynamically quantized models run alike.
void multiply_in_integers(Graph& graph);

/// What scales and shifts a product's channels, such as a batch norm, goes into its weights and its bias.
/// A scale stays a step if it might take the weights out of the range of that precision.
void fold_channel_steps(Graph& graph, Precision precision);

/// Two products around a softmax, with any scale and mask between them, become `attention`.
void fuse_attention(Graph& graph);

/// Products of one tensor with several matrices, such as attention's Q, K and V, become one.
void join_sibling_products(Graph& graph);

/// Nodes that do the same to the same values become one, such as the masks and the angles of all layers.
void share_equal_nodes(Graph& graph);

/// An output that is an input with more appended becomes only what is appended. Both get their length as the
/// outermost axis, and go to the ends of their lists. Refuses a graph that has none.
void keep_state(Graph& graph);

/// Weights and intermediates of f32 become f16, but for those that are likely to pass its range.
void narrow_to_f16(Graph& graph);

/// A weight past the largest buffer that OpenCL promises is cut into pieces, if only products and look-ups
/// read it.
void split_large_weights(Graph& graph);

/// A matrix of weights is stored with the terms of each sum side by side, which a product reads in place.
void pack_matrices(Graph& graph);

}  // namespace kiln::model
