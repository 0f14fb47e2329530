// Stands in for the search in a build without OpenCL.
#include <kiln/tuning.h>

#include "generator/base/fail.h"

namespace kiln {

std::vector<TuneResult> tune(const Runtime& /*runtime*/, List<Descriptor> /*descriptors*/,
                             const TuneOptions& /*options*/) {
  refuse("the CPU back end has no kernels to tune, and this build of Kiln has no OpenCL");
}

}  // namespace kiln
