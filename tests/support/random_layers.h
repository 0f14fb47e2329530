// Makers of the nodes that slide windows or sum products. Their sizes lie on both sides of tiles' edges.
#pragma once

#include "tests/support/graph_draft.h"

namespace kiln::test {

void make_matmul(GraphDraft& g);
/// For graphs. Its extents mostly hold whole words, so that every view meets the widest loads.
void make_product_of_views(GraphDraft& g);
/// For graphs. A few rows times weights that are mostly in blocks, perhaps after a norm and with a gate.
void make_decoding_layer(GraphDraft& g);
void make_conv(GraphDraft& g);
void make_conv_transpose(GraphDraft& g);
void make_pool(GraphDraft& g);
void make_resize(GraphDraft& g);

}  // namespace kiln::test
