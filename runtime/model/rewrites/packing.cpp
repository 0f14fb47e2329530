#include "runtime/model/rewrites/rewrites.h"

namespace kiln::model {

void pack_for_cpu(Graph& graph) {
  graph.tidy();
}

}  // namespace kiln::model
