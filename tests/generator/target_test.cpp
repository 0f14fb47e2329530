// Families of devices, and the default schedules of each.
#include <gmock/gmock.h>

#include "generator/generate.h"

namespace kiln::test {
namespace {

Launch only_launch(const Descriptor& descriptor, const char* target) {
  return generate(descriptor, find_target(target)).plan.launches.at(0);
}

TEST(Targets, DriversNamesLeadToTheirFamilies) {
  for (const auto& [vendor, name, family] : std::vector<std::array<const char*, 3>>{
           {"ARM", "Mali-G78 r1p1", "mali"},
           {"ARM", "Immortalis-G715", "mali"},
           {"QUALCOMM", "QUALCOMM Adreno(TM) 740", "adreno"},
           {"freedreno", "FD630", "adreno"},
           {"Imagination Technologies", "PowerVR Rogue GE8320", "powervr"},
           {"Intel(R) Corporation", "Intel(R) Iris(R) Xe Graphics", "intel"},
           {"Advanced Micro Devices, Inc.", "gfx1030", "amd"},
           {"NVIDIA Corporation", "NVIDIA H200", "nvidia"},
           {"Vivante Corporation", "GC7000", "generic"}}) {
    EXPECT_EQ(family_of(vendor, name, false).name, family) << name;
  }
  EXPECT_EQ(family_of("Intel(R) Corporation", "Intel(R) Xeon(R)", true).name, "cpu");
  EXPECT_EQ(family_of("Mesa/X.org", "llvmpipe (LLVM 15.0.6, 256 bits)", true).name, "llvmpipe");
}

TEST(Targets, TheRulesFollowEachFamilysAdvice) {
  const Descriptor rows = Descriptor::reduce_max({DType::f32, {4096, 4096}}, {.axis = 1});
  EXPECT_EQ(only_launch(rows, "mali").group_size, 64);
  EXPECT_EQ(only_launch(rows, "powervr").group_size, 64);
  EXPECT_EQ(only_launch(rows, "intel").group_size, 128);
  EXPECT_EQ(only_launch(rows, "amd").group_size, 256);

  const Descriptor few = Descriptor::gather({DType::f32, {9, 4}}, {DType::i32, {5}});
  for (const char* target : {"mali", "powervr", "adreno", "amd"})
    EXPECT_EQ(only_launch(few, target).group_size, find_target(target).wave) << target;

  const Descriptor pixels = Descriptor::gather({DType::u8, {1 << 22, 3}}, {DType::i32, {3}}, {.axis = 1});
  EXPECT_THAT(generate(pixels, find_target("mali")).source, testing::Not(testing::HasSubstr("__local")));
  for (const char* target : {"intel", "amd", "small"}) {
    const Schedule tile = parse_schedule(only_launch(pixels, target).schedule);
    EXPECT_EQ(tile.stage, 4);
    EXPECT_LE(6 * tile.lanes * tile.items, find_target(target).tile_bytes) << target;
  }
}

TEST(Targets, ACpuStreamsOnlyLargeOutputsOfWholeLines) {
  const auto joined = [](const DimList& left, const DimList& right) {
    const Descriptor concat = Descriptor::concat(
        {TensorType::named(DType::f32, left), TensorType::named(DType::f32, right)}, {.axis = 1});
    return generate(concat, find_target("cpu")).source;
  };
  using testing::HasSubstr;
  using testing::Not;
  EXPECT_THAT(joined({1 << 18, 16}, {1 << 18, 48}), HasSubstr("nontemporal"));
  EXPECT_THAT(joined({1 << 16, 16}, {1 << 16, 48}), Not(HasSubstr("nontemporal")));
  EXPECT_THAT(joined({1 << 18, 24}, {1 << 18, 40}), Not(HasSubstr("nontemporal")));
  EXPECT_THAT(joined({"rows", 16}, {"rows", 48}), HasSubstr("if (IS_LARGE && "));
}

TEST(Targets, ACpuPicksFromShortRowsOneRowAtATime) {
  const auto skeleton = [](std::int64_t picked) {
    const Descriptor pixels = Descriptor::gather({DType::u8, {4096, 4}}, {DType::i32, {picked}}, {.axis = 1});
    return parse_schedule(only_launch(pixels, "cpu").schedule).skeleton;
  };
  EXPECT_EQ(skeleton(2), Skeleton::tile);
  EXPECT_EQ(skeleton(3), Skeleton::map);
}

}  // namespace
}  // namespace kiln::test
