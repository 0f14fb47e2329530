#include "generator/batch.h"

#include <gmock/gmock.h>

#include "tools/gen_kernel/source_check.h"
#include "tools/tuning/skeleton_cases.h"

namespace kiln::test {
namespace {

TEST(Batch, EveryPathParsesInOneProgram) {
  std::vector<Generated> all;
  for (const auto& path : tools::skeleton_cases()) {
    all.push_back(generate(path.descriptor, find_target(path.target), parse_schedule(path.hint)));
    tag_kernels(all.back(), std::to_string(all.size()));
  }
  std::vector<const Generated*> parts;
  parts.reserve(all.size());
  for (const Generated& part : all) parts.push_back(&part);
  const std::string source = joined_source(parts, find_target("generic"));
  std::string faults;
  for (const tools::Diagnostic& fault : tools::check_source(source)) faults += to_string(fault, source);
  EXPECT_EQ(faults, "");
  for (const Generated& part : all) {
    for (const Launch& launch : part.plan.launches)
      EXPECT_NE(source.find(launch.kernel + "("), std::string::npos);
  }
}

}  // namespace
}  // namespace kiln::test
