#include <cstdlib>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "cache/digest.h"
#include "generator/emit/text.h"
#include "generator/generate.h"
#include "tests/support/naming.h"
#include "tests/support/random_case.h"
#include "tests/support/random_graph.h"
#include "tests/support/scratch_folder.h"
#include "tools/gen_kernel/source_check.h"
#include "tools/tuning/skeleton_cases.h"

namespace kiln::test {
namespace {

using testing::HasSubstr;

std::string source_of(const tools::SkeletonCase& path) {
  return generate(path.descriptor, find_target(path.target), parse_schedule(path.hint)).source;
}

/// Warnings count too, so an unused constant or function fails.
std::string complaints_about(const std::string& source) {
  std::string text;
  for (const tools::Diagnostic& diagnostic : tools::check_source(source))
    text += to_string(diagnostic, source);
  return text;
}

TEST(Source, TheCheckReportsFaultsByLine) {
  EXPECT_THAT(complaints_about("__kernel void k(__global int* p) {\n  p[0] = missing;\n}"),
              HasSubstr("kernel.cl:2:10: error: use of undeclared"));
  EXPECT_THAT(complaints_about("__kernel void k(void) { get_global_linear_id(); }"), HasSubstr("error"))
      << "that is OpenCL C 2.0";
}

TEST(Source, EveryPathIsTakenAndParsesCleanly) {
  std::string all;
  for (const tools::SkeletonCase& path : tools::skeleton_cases()) {
    const std::string source = source_of(path);
    EXPECT_THAT(source, HasSubstr(path.evidence)) << path.name;
    EXPECT_EQ(complaints_about(source), "") << path.name;
    all += source;
  }
  for (int i = static_cast<int>(Skeleton::map); i <= static_cast<int>(Skeleton::contraction); ++i) {
    EXPECT_THAT(all, HasSubstr(fmt::format("skeleton={},", name_of(static_cast<Skeleton>(i)))));
  }
}

TEST(Source, RandomOpsParseCleanlyAndKeepToTheirTargets) {
  for (int seed = 0; seed < 600; ++seed) {
    Dice dice(seed);
    const Descriptor descriptor = dice.descriptor();
    const Target& target = named_targets()[seed % named_targets().size()];
    const Schedule hint = seed % 3 == 0 ? Schedule{} : dice.hint();
    SCOPED_TRACE(descriptor.json() + " " + to_string(hint) + " for " + target.name);
    const Generated generated = generate(descriptor, target, hint);
    ASSERT_EQ(complaints_about(generated.source), "");
    for (const Launch& launch : generated.plan.launches) {
      EXPECT_LE(launch.group_size, target.max_group);
      EXPECT_LE(16 * std::ssize(launch.buffers) + 24, target.argument_bytes);
    }
  }
}

/// In some kernels with barriers, PoCL 5.0 and 6.0 give every work-item of a group the first one's id.
TEST(Source, ACpusDefaultGroupsHaveOneWorkItem) {
  for (int seed = 0; seed < 600; ++seed) {
    Dice dice(seed);
    const RandomCase drawn = seed % 3 == 0   ? random_core_op(dice)
                             : seed % 3 == 1 ? random_op(dice)
                                             : random_graph(dice);
    for (const std::string& json : {drawn.json, Naming(drawn, dice).named_json()}) {
      if (validate(json).code == ErrorCode::invalid_argument) continue;
      const Generated generated = generate(Descriptor::parse(json), find_target("cpu"));
      for (const Launch& launch : generated.plan.launches) ASSERT_EQ(launch.group_size, 1) << json;
    }
  }
}

TEST(Source, TheHeaderNamesTheOpAndItsSchedule) {
  const Descriptor descriptor = Descriptor::reduce_max({DType::f32, {64}});
  const std::string source = generate(descriptor, find_target("mali")).source;
  EXPECT_THAT(source, HasSubstr(R"(// {"type":"reduce_max","axes":[0])"));
  EXPECT_THAT(source, HasSubstr("// Schedule: skeleton=reduce"));
}

TEST(Source, NothingIsLoadedFromARepeatedRowThatIsEmpty) {
  TensorType repeated = TensorType::named(DType::f32, {"n"});
  repeated.strides = {0};
  for (const char* target : {"nvidia", "cpu"}) {
    const std::string source =
        generate(Descriptor::of(op::softmax(), {repeated}), find_target(target)).source;
    EXPECT_THAT(source, HasSubstr("n0 > 0 ? as_float(in0[0])")) << target;
    EXPECT_THAT(source, testing::Not(HasSubstr("= as_float(in0[0])"))) << target;
  }
}

TEST(Source, WorkspaceStaysWithinAHundredthOrAMebibyte) {
  for (const Target& target : named_targets()) {
    for (const std::int64_t columns : {1, 3, 64, 4096, 100'000, 3'000'000}) {
      const TensorType data{DType::f32, {60'000'000 / columns, columns}};
      const Generated generated = generate(Descriptor::reduce_max(data, {.axis = 0}), target);
      EXPECT_LE(2 * generated.plan.workspace_bytes.number(),
                std::max<std::size_t>(data.span_bytes() / 100, 1 << 20));
    }
  }
}

TEST(Source, ChangesOnlyWithADecisionOnTheAbiVersion) {
  std::string digests = fmt::format("kernel_abi_version {}\n", kernel_abi_version);
  for (const tools::SkeletonCase& path : tools::skeleton_cases()) {
    digests += fmt::format("{} {}\n", cache::digest({emit::without_comments(source_of(path))}), path.name);
  }
  const std::filesystem::path golden = KILN_GOLDEN_FOLDER "/source_digests.txt";
  if (std::getenv("KILN_UPDATE_GOLDEN") != nullptr) overwrite(golden, digests);
  EXPECT_EQ(digests, content_of(golden)) << "Generated code changed. If kernels built earlier are wrong or "
                                            "take other arguments, raise kernel_abi_version. "
                                            "Then run the tests once with KILN_UPDATE_GOLDEN=1.";
}

}  // namespace
}  // namespace kiln::test
