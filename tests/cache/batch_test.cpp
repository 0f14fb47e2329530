#include "generator/batch.h"

#include <gmock/gmock.h>

#include "tests/support/large_graph.h"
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

TEST(Batch, ALargeOpIsSplitIntoProgramsThatParseAndHoldEachKernelOnce) {
  const Target target = find_target("generic");
  EXPECT_FALSE(is_split(generate(graph_of_maxima(16), target)));
  Graph graph;
  for (std::int64_t length = 2; length < 19; ++length) {
    // Each type has helpers of its own.
    const DType dtype = length == 3 ? DType::bf16 : DType::f32;
    graph.output(graph.apply(op::reduce_max(), {graph.input({dtype, {length}})}));
  }
  const Generated large = generate(graph.descriptor(), target);
  const std::vector<std::string> sources = split_sources(large, target);
  ASSERT_EQ(sources.size(), 5);
  for (const std::string& source : sources) {
    for (const tools::Diagnostic& fault : tools::check_source(source))
      ADD_FAILURE() << to_string(fault, source);
  }
  for (const emit::Definition& kernel : large.kernels) {
    const auto has_kernel = [&](const std::string& source) {
      return source.find(kernel.text) != std::string::npos;
    };
    EXPECT_EQ(std::ranges::count_if(sources, has_kernel), 1) << kernel.name;
  }
}

}  // namespace
}  // namespace kiln::test
