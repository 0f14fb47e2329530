// Makers of the nodes that attend, sort, scan and scatter, and of the arithmetic that comes with them in
// language models.
#pragma once

#include "tests/support/graph_draft.h"

namespace kiln::test {

void make_attention(GraphDraft& g);
void make_sort(GraphDraft& g);
void make_scan(GraphDraft& g);
void make_scatter(GraphDraft& g);
void make_suppression(GraphDraft& g);
void make_trigonometry(GraphDraft& g);
void make_bitwise(GraphDraft& g);
void make_blocked_dequantize(GraphDraft& g);

}  // namespace kiln::test
