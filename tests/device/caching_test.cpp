#include <netinet/in.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <numeric>
#include <thread>
#include <utility>

#include "cache/bundle.h"
#include "cache/remote/record.h"
#include "cache/store.h"
#include "generator/schedule/launch.h"
#include "runtime/caching/binary_container.h"
#include "runtime/caching/cache_key.h"
#include "runtime/caching/tuning_record.h"
#include "runtime/core/runtime_state.h"
#include "tests/device/harness.h"
#include "tests/support/errors.h"
#include "tests/support/large_graph.h"
#include "tests/support/scratch_folder.h"

namespace kiln::test {
namespace {

using enum DType;
using testing::ElementsAre;
using testing::HasSubstr;
using LogKind = LogEntry::Kind;

class Caching : public testing::Test {
 protected:
  Runtime start(RuntimeOptions options = {}) {
    options.cache = file;
    options.on_warning = [this](std::string_view message) { warnings.emplace_back(message); };
    if (!options.on_log) options.on_log = [this](const LogEntry& entry) { log.push_back(entry.kind); };
    return Runtime(options);
  }

  /// Runs the op at an odd offset, and returns how many kernels the runtime has compiled.
  std::uint64_t compiles_to_run(Runtime rt) const {
    const Tensor padded = rt.upload<float>({f32, {9}}, {0, 1, 2, 3, 4, 5, 6, 7, 8});
    const Tensor rows =
        rt.gather(Tensor(padded.buffer(), op.inputs()[0], 4), rt.upload<int>(op.inputs()[1], {1}));
    EXPECT_THAT(rt.download<float>(rows), ElementsAre(5, 6, 7, 8));
    return rt.counters().compiled;
  }

  void change_file(const std::string& sql) const {
    cache::Database(file, cache::Database::Access::write).execute(sql);
  }

  static Descriptor maximum_of(std::int64_t length) { return Descriptor::reduce_max({i32, {length}}); }

  const ScratchFolder folder;
  std::filesystem::path file = folder / "new" / "kernels.db";
  const Descriptor op = Descriptor::gather({f32, {2, 4}}, {i32, {1}});
  std::vector<std::string> warnings;
  std::vector<LogKind> log;
};

TEST_F(Caching, GoesFromMemoryToTheFileToTheCompiler) {
  Runtime first = start();
  EXPECT_FALSE(first.is_cached(op));
  first.compile(op);
  first.compile(op);
  EXPECT_TRUE(first.is_cached(op));
  const Counters counters = first.counters();
  EXPECT_EQ(counters.compiled, 1);
  EXPECT_EQ(counters.memory_hits, 1);
  EXPECT_EQ(counters.cache_hits, 0);
  EXPECT_EQ(counters.cache_misses, 1);
  EXPECT_GT(counters.compile_seconds, 0);
  EXPECT_EQ(compiles_to_run(start()), 0);
  EXPECT_THAT(log, ElementsAre(LogKind::miss, LogKind::compiled, LogKind::cache_hit));
  EXPECT_THAT(warnings, ElementsAre());
}

TEST_F(Caching, KeepsLayersApartByTheirAttributes) {
  for (const int compiles : {3, 0}) {
    Runtime rt = start({.always_specialize = true});
    const Tensor x = rt.upload<float>({f32, {1, 1, 2}}, {4, 8});
    const auto resized = [&](double scale) {
      return rt.download<float>(
          rt.apply(op::resize({.scales = {1, 1, scale}, .mode = Interpolation::linear}), {x}));
    };
    EXPECT_THAT(resized(1.25), ElementsAre(4, testing::FloatEq(6.8F)));
    EXPECT_THAT(resized(4 / 3.0), ElementsAre(4, 6.5));
    EXPECT_THAT(rt.download<float>(rt.apply(op::conv({.before = {1}}), {x, x})), ElementsAre(32, 80));
    EXPECT_EQ(rt.counters().compiled, compiles);
  }
}

TEST_F(Caching, DescriptorsThatMoveTheSameWordsShareABinary) {
  start().prewarm({maximum_of(3), op});
  Runtime rt = start();
  rt.compile(Descriptor::gather({i32, {2, 2, 2}}, {i32, {1, 1}}));
  EXPECT_EQ(rt.counters().compiled, 0);
  EXPECT_EQ(rt.counters().cache_hits, 1);
  const cache::Totals totals = cache::Store(file).totals();
  EXPECT_EQ(totals.plans, 3);
  EXPECT_EQ(totals.pinned, 2);
  EXPECT_EQ(totals.blobs, 1);
}

TEST_F(Caching, GraphsOfOtherOpsShareEqualCodeAndProfilesNameTheirOwn) {
  const auto first_kernel = [&](const std::vector<Op>& ops, std::uint64_t compiles) {
    Runtime rt = start();
    const Tensor x = rt.upload<float>({f32, {2, 2}}, {1, -2, 3, 4});
    Graph graph;
    Graph::Value value = graph.input(x.type());
    for (const Op& step : ops) value = graph.apply(step, {value});
    graph.output(value);
    const Plan plan = rt.compile(graph.descriptor());
    EXPECT_THAT(rt.download<float>(rt.run(plan.descriptor(), {x})[0]), ElementsAre(1, 0, 3, 4));
    EXPECT_EQ(rt.counters().compiled, compiles);
    return profile(rt, plan, {x}).launches.at(0).kernel;
  };
  EXPECT_EQ(first_kernel({op::relu()}, 1), "relu_0");
  for (int process = 0; process < 2; ++process)
    EXPECT_EQ(first_kernel({op::transpose(), op::transpose(), op::relu()}, 0), "transpose_relu_0");
  EXPECT_THAT(warnings, ElementsAre());
}

TEST_F(Caching, AStoredPlanIsProfiledWithTheLaunchesOfItsTuning) {
  const Descriptor product = Descriptor::of(op::matmul(), {{f32, {16, 512}}, {f32, {512, 16}}});
  const auto launches = [&] {
    Runtime rt = start();
    const std::vector<float> ones(16 * 512, 1);
    return profile(rt, rt.compile(product),
                   {rt.upload(product.inputs()[0], ones), rt.upload(product.inputs()[1], ones)})
        .launches;
  };
  const auto expect_two_parts = [&] {
    const std::vector<LaunchProfile> found = launches();
    ASSERT_EQ(found.size(), 2);
    EXPECT_EQ(found[0].operations, 2 * 16 * 16 * 512);
    EXPECT_EQ(found[1].operations, 2 * 16 * 16);
  };
  const std::vector<Schedule> hints{parse_schedule("skeleton=contraction,group=64,parts=2")};
  cache::PlanEntry old = detail::keyed_entry(product, detail::fingerprint_of(start().device()));
  --old.abi;
  old.key = detail::plan_key(old);
  old.plan = detail::with_tuning("{}", {hints, 30, 20});
  cache::Store store(file);
  store.put({old}, nullptr);
  expect_two_parts();
  expect_two_parts();

  cache::PlanEntry entry = store.list().at(1).entry;
  const cache::Blob blob = store.find_blob(entry.blob_key).value();
  const std::string bare = to_json(parse_launch_plan(entry.plan).value());
  const auto store_plan = [&](const std::string& plan) {
    entry.plan = plan;
    store.prune({entry.key});
    store.put({entry}, &blob);
  };
  store_plan(detail::with_adjustments(bare, {hints}));
  expect_two_parts();
  store_plan(bare);
  const std::vector<LaunchProfile> unexplained = launches();
  ASSERT_EQ(unexplained.size(), 2);
  EXPECT_THAT(unexplained[1].kernel, testing::StartsWith("matmul_1_"));
  EXPECT_EQ(unexplained[1].operations, 0);
}

TEST(BinaryContainer, LeavesOneBinaryAloneAndRefusesAnyCut) {
  EXPECT_EQ(detail::join_binaries({"alone"}), "alone");
  EXPECT_THAT(detail::split_binaries("alone"), ElementsAre("alone"));
  const std::string joined = detail::join_binaries({"one\n", "2\ntwo"});
  EXPECT_EQ(joined, "kiln programs 1\n2\n4\none\n5\n2\ntwo");
  EXPECT_THAT(detail::split_binaries(joined), ElementsAre("one\n", "2\ntwo"));
  for (std::size_t size = joined.find('\n') + 1; size < joined.size(); ++size)
    EXPECT_ERROR(detail::split_binaries(joined.substr(0, size)), "damaged");
  for (const char* rest : {"0\n", "-1\nx", "1\n99999999999999999999999\nx", "1\n1x\nx", "1\n1\nxy"})
    EXPECT_ERROR(detail::split_binaries(std::string("kiln programs 1\n") + rest), "damaged");
}

TEST_F(Caching, ALargeOpIsOneBlobOfSeveralProgramsAndADamagedOneIsAMiss) {
  const Descriptor large = graph_of_maxima(17);
  const auto compiles_to_run_large = [&](Runtime rt) {
    std::vector<Tensor> inputs;
    for (const TensorType& type : large.inputs()) {
      std::vector<int> values(type.element_count());
      std::iota(values.begin(), values.end(), -1);
      inputs.push_back(rt.upload(type, values));
    }
    for (int largest = 0; const Tensor& output : rt.run(large, inputs))
      EXPECT_THAT(rt.download<int>(output), ElementsAre(largest++));
    return rt.counters().compiled;
  };
  std::vector<std::size_t> heard;
  const auto listen = [&, own = std::this_thread::get_id()](const CompileProgress& progress) {
    EXPECT_EQ(std::this_thread::get_id(), own);
    EXPECT_EQ(progress.total, 17);
    heard.push_back(progress.done);
  };
  EXPECT_EQ(compiles_to_run_large(start({.on_progress = listen})), 17);
  EXPECT_EQ(compiles_to_run_large(start({.on_progress = listen})), 0);
  ASSERT_GE(heard.size(), 2);
  EXPECT_EQ(heard.front(), 0);
  EXPECT_EQ(heard.back(), 17);
  EXPECT_EQ(std::ranges::adjacent_find(heard, std::greater_equal()), heard.end());

  cache::Store store(file);
  EXPECT_EQ(store.totals().blobs, 1);
  cache::PlanEntry entry = store.list().at(0).entry;
  const std::string whole = store.find_blob(entry.blob_key).value().unpack();
  const std::vector<std::string_view> parts = detail::split_binaries(whole);
  ASSERT_EQ(parts.size(), 3);
  const std::string first(parts[0]);
  for (const std::string& damaged :
       {whole.substr(0, whole.size() - 1), detail::join_binaries({first, first}),
        detail::join_binaries({first, "not a binary, but with a sound checksum"})}) {
    const cache::Blob blob = cache::Blob::pack(damaged);
    entry.blob_key = blob.key;
    store.put({entry}, &blob);
    EXPECT_ERROR(start({.may_compile = false}).compile(large), "is not cached");
  }
  EXPECT_EQ(compiles_to_run_large(start()), 17);
  EXPECT_THAT(warnings, testing::AllOf(testing::SizeIs(4), testing::Each(HasSubstr("rejects"))));
}

TEST_F(Caching, ADamagedEntryIsRebuilt) {
  compiles_to_run(start());
  for (const char* damage : {"UPDATE blobs SET bytes = substr(bytes, 2)", "DELETE FROM blobs",
                             "UPDATE plans SET plan = replace(plan, 'input', 'output')"}) {
    change_file(damage);
    EXPECT_FALSE(start().is_cached(op));
    EXPECT_EQ(compiles_to_run(start()), 1);
    EXPECT_EQ(compiles_to_run(start()), 0);
  }
}

TEST_F(Caching, ABinaryThatTheDriverRejectsIsRebuilt) {
  compiles_to_run(start());
  cache::Store store(file);
  cache::PlanEntry entry = store.list().at(0).entry;
  const cache::Blob blob = cache::Blob::pack("not a binary, but with a sound checksum");
  entry.blob_key = blob.key;
  store.put({entry}, &blob);
  EXPECT_EQ(compiles_to_run(start()), 1);
  EXPECT_EQ(compiles_to_run(start()), 0);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("rejects")));
}

TEST_F(Caching, AWinnerOfAnEarlierKernelAbiIsBuiltAgainWithItsSchedule) {
  cache::PlanEntry old = detail::keyed_entry(op, detail::fingerprint_of(start().device()));
  --old.abi;
  old.key = detail::plan_key(old);
  old.plan = detail::with_tuning("{}", {{{.skeleton = Skeleton::map, .vector = 2}}, 30, 20});
  cache::Store(file).put({old}, nullptr);
  EXPECT_EQ(compiles_to_run(start()), 1);
  const std::string plan = cache::Store(file).list().at(1).entry.plan;
  EXPECT_THAT(plan, HasSubstr("skeleton=map,vector=2,group="));
  EXPECT_EQ(detail::tuning_in(plan).value().gain(), 1.5);
}

TEST_F(Caching, AWinnerFromBeforeKeysNamedTheChipIsBuiltAgainWithItsSchedule) {
  const DeviceInfo now = start().device();
  const DeviceInfo then{"", now.name, "", "", now.platform, now.version, now.driver};
  cache::PlanEntry old = detail::keyed_entry(op, detail::fingerprint_of(then));
  old.abi = 1;
  old.key = detail::plan_key(old);
  old.plan = detail::with_tuning("{}", {{{.vector = 2}}, 30, 20});
  cache::Store(file).put({old}, nullptr);
  EXPECT_EQ(compiles_to_run(start()), 1);
  const cache::PlanEntry rebuilt = cache::Store(file).list().at(1).entry;
  EXPECT_THAT(rebuilt.device, HasSubstr("vendor=0x"));
  EXPECT_EQ(detail::tuning_in(rebuilt.plan).value().gain(), 1.5);
}

TEST_F(Caching, PrewarmingRestoresWhatWasClearedUnderARuntime) {
  Runtime rt = start();
  const Plan plan = rt.compile(op);
  cache::Store(file).clear();
  rt.prewarm({op});
  EXPECT_EQ(rt.counters().compiled, 1);
  EXPECT_EQ(compiles_to_run(start()), 0);
}

TEST_F(Caching, PrewarmingRestoresWhatGoesWithACacheThatIsSetAsideHalfWay) {
  start().prewarm({op});
  change_file("CREATE TRIGGER broken BEFORE INSERT ON plans BEGIN SELECT raise(ABORT, 'broken'); END");
  start().prewarm({op, maximum_of(3)});
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("damaged")));
  EXPECT_EQ(cache::Store(file).totals().pinned, 2);
}

TEST_F(Caching, ACacheThatCannotBeCreatedCostsAnOpOnlyAWarning) {
  overwrite(folder / "new", "a file where the folder should be");
  EXPECT_EQ(compiles_to_run(start()), 1);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("cannot create its folder")));
  EXPECT_ERROR(start().prewarm({op}), "entry 1: it could not be stored");
}

TEST_F(Caching, ABundleInMemoryServesARuntimeThatMayNotCompile) {
  start().compile(op);
  cache::Store store(file);
  cache::BundleWriter writer;
  cache::for_each_blob(store, {store.list().at(0).entry},
                       [&](const auto& plans, const cache::Blob* blob) { writer.add(plans, blob); });
  std::string bytes = std::move(writer).finish();

  Runtime rt = start({.use_disk_cache = false, .may_compile = false});
  try {
    rt.compile_async(op).get();
    ADD_FAILURE() << "it compiled";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::not_cached);
  }
  EXPECT_ERROR(rt.add_bundle(bytes.data(), bytes.size() / 2), "cannot read the bundle in memory");
  rt.add_bundle(bytes.data(), bytes.size());
  bytes.assign(bytes.size(), 'x');
  EXPECT_EQ(compiles_to_run(rt), 0);
  EXPECT_EQ(log.back(), LogKind::bundle_hit);
}

TEST_F(Caching, ABatchKeepsApartHelpersOfOneName) {
  const TensorType input{i16, {2}, {}, Quantization{1.0F, 0}};
  const auto rescaled = [&](float scale) {
    return Descriptor::concat({input}).with_outputs({{i16, {2}, {}, Quantization{scale, 0}}});
  };
  Runtime rt = start();
  for (const PlanFuture& plan : rt.compile_all({rescaled(2), rescaled(4)})) plan.get();
  const Tensor values = rt.upload<std::int16_t>(input, {8, 40});
  EXPECT_THAT(rt.download<std::int16_t>(rt.run(rescaled(2), {values})[0]), ElementsAre(4, 20));
  EXPECT_THAT(rt.download<std::int16_t>(rt.run(rescaled(4), {values})[0]), ElementsAre(2, 10));
  EXPECT_EQ(rt.counters().compiled, 2);
  EXPECT_EQ(cache::Store(file).totals().blobs, 1);
}

TEST_F(Caching, ThreadsAndRuntimesShareOneCompile) {
  const RuntimeOptions quiet{.on_log = [](const LogEntry&) {}};
  std::vector<Runtime> runtimes{start(quiet), start(quiet)};
  std::vector<std::jthread> threads(8);
  for (std::size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::jthread(
        [&, i] { i < 4 ? runtimes[i % 2].compile(op) : runtimes[i % 2].compile_async(op).get(); });
  }
  threads.clear();
  EXPECT_EQ(runtimes[0].counters().compiled + runtimes[1].counters().compiled, 1);
}

/// The largest of 1 to `length`, by the op that compiles itself.
int largest_up_to(Runtime& rt, int length) {
  std::vector<int> values(length);
  std::iota(values.begin(), values.end(), 1);
  return rt.download<int>(rt.reduce_max(rt.upload({i32, {length}}, values)))[0];
}

TEST_F(Caching, NewShapesStopBlockingAndAHotOneIsCompiledInTheBackground) {
  const auto heat = [](Runtime& rt, int length) {
    for (std::uint64_t call = 0; call < detail::Tiers::hot_calls; ++call)
      ASSERT_EQ(largest_up_to(rt, length), length);
  };
  {
    Runtime rt = start({.on_log = [](const LogEntry&) {}});
    for (int length = 2; length < 40; ++length) EXPECT_EQ(largest_up_to(rt, length), length);
    heat(rt, 30);
    for (int waits = 0; waits < 60'000 && state_of(rt).tiers->load().variants < 3; ++waits)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    EXPECT_EQ(largest_up_to(rt, 30), 30);
    EXPECT_EQ(rt.counters().blocking_compiles, 3);
    EXPECT_EQ(rt.counters().background_compiles, 1);
    // The runtime ends during this one's compile, or before it.
    heat(rt, 31);
  }
  Runtime later = start({.may_compile = false});
  heat(later, 50);
  EXPECT_THAT(log, ElementsAre(LogKind::cache_hit));
  Runtime baking = start({.may_compile = false, .always_specialize = true});
  EXPECT_EQ(largest_up_to(baking, 30), 30);
  EXPECT_ERROR(largest_up_to(baking, 50), "is not cached");
}

TEST_F(Caching, AnOpFindsItsPrewarmedFormUnderAnyNamesAtItsFirstCall) {
  const auto rows = [](const Dim& count, int axis) {
    return Descriptor::gather({f32, {2, 4}}, TensorType::named(i32, {count}), {.axis = axis});
  };
  start().prewarm({rows("columns", 1), rows("tokens", 0)});
  EXPECT_EQ(compiles_to_run(start()), 0);
  cache::Store store(file);
  cache::BundleWriter writer;
  cache::for_each_blob(store, {store.list().at(1).entry},
                       [&](const auto& plans, const cache::Blob* blob) { writer.add(plans, blob); });
  const std::string bytes = std::move(writer).finish();
  Runtime shipped = start({.use_disk_cache = false, .may_compile = false});
  EXPECT_ERROR(compiles_to_run(shipped), "is not cached");
  shipped.add_bundle(bytes.data(), bytes.size());
  EXPECT_EQ(compiles_to_run(shipped), 0);
  EXPECT_EQ(log.back(), LogKind::bundle_hit);
}

TEST_F(Caching, ExitWaitsForTheOpInHandBeforeStaticObjectsGo) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_while_compiling = [this](bool on_main_thread, bool in_background) {
    std::promise<void> has_begun;
    Runtime rt({.use_disk_cache = false, .on_log = [&](const LogEntry& entry) {
                  if (entry.kind != LogKind::compiled) return;
                  // As a compiler does, this makes a static object in the middle of its work.
                  std::atexit([] { std::fputs("destroyed", stderr); });
                  const auto linger = [] { std::this_thread::sleep_for(std::chrono::milliseconds(200)); };
                  linger();
                  has_begun.set_value();
                  linger();
                  std::fputs("compiled, ", stderr);
                }});
    std::filesystem::remove_all(folder / "");
    if (in_background) {
      rt.compile_async(op);
    } else {
      std::thread([&] { rt.compile(op); }).detach();
    }
    has_begun.get_future().wait();
    if (!on_main_thread) std::thread([] { std::exit(0); }).join();
    std::atexit([] { std::fputs("destroyed", stderr); });
    std::exit(0);
  };
  EXPECT_EXIT(exit_while_compiling(true, true), testing::ExitedWithCode(0), "compiled, destroyeddestroyed");
  EXPECT_EXIT(exit_while_compiling(false, true), testing::ExitedWithCode(0), "compiled, destroyed");
  EXPECT_EXIT(exit_while_compiling(false, false), testing::ExitedWithCode(0), "compiled, destroyed");
}

/// Holds the service's thread inside its first op, so that a test can fill the queue behind it.
class Service : public Caching {
 protected:
  Service() {
    rt = start({.on_log = [this](const LogEntry& entry) {
      if (entry.kind == LogKind::compiled && entry.descriptor.json() == op.json()) {
        is_held.set_value();
        may_go_on.get_future().wait();
      } else if (entry.kind == LogKind::compiled) {
        order.push_back(entry.descriptor.inputs()[0].dims[0]);
      }
    }});
    first = rt->compile_async(op);
    is_held.get_future().wait();
  }

  std::promise<void> is_held;
  std::promise<void> may_go_on;
  std::vector<std::int64_t> order;
  std::optional<Runtime> rt;
  std::optional<PlanFuture> first;
};

TEST_F(Service, HigherPrioritiesGoFirstAndABlockingCallWaitsForNone) {
  const std::vector<PlanFuture> later =
      rt->compile_all({maximum_of(2), maximum_of(3), maximum_of(4)}, Priority::background);
  rt->compile_async(maximum_of(5));
  rt->compile_async(maximum_of(3), Priority::urgent);
  rt->compile_async(maximum_of(5), Priority::background);
  rt->compile(maximum_of(4));
  EXPECT_TRUE(later[2].ready());
  EXPECT_FALSE(later[0].wait_for(std::chrono::milliseconds(1)));
  may_go_on.set_value();
  EXPECT_TRUE(later[0].wait_for(std::chrono::nanoseconds::max()));
  EXPECT_THAT(order, ElementsAre(4, 3, 5, 2));
  EXPECT_EQ(rt->counters().blocking_compiles, 1);
  EXPECT_EQ(rt->counters().background_compiles, 4);
}

TEST_F(Service, EndingTheRuntimeFinishesTheOpInHandAndCancelsTheRest) {
  const PlanFuture waiting = rt->compile_async(maximum_of(2));
  const std::jthread release([this] {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    may_go_on.set_value();
  });
  rt.reset();
  EXPECT_EQ(first->get().launch_count(), 1);
  EXPECT_ERROR(waiting.get(), "destroyed before");
}

TEST_F(Caching, EndingTheRuntimeAbandonsALargeOpBetweenItsKernels) {
  std::size_t done = 0;
  std::promise<void> has_begun;
  std::optional<Runtime> ending;
  detail::CompileService* service = nullptr;
  ending = start({.on_progress = [&](const CompileProgress& progress) {
    EXPECT_TRUE(progress.in_background);
    done = progress.done;
    if (done != 1) return;
    has_begun.set_value();
    // A service that is ending answers at once, and before that it only queues the op.
    while (service->submit({op}, Priority::background)[0].wait_for(std::chrono::milliseconds(1)) !=
           std::future_status::ready) {
    }
  }});
  service = &*state_of(*ending).service;
  const PlanFuture large = ending->compile_async(graph_of_maxima(40), Priority::background);
  has_begun.get_future().wait();
  ending.reset();
  EXPECT_ERROR(large.get(), "destroyed before");
  EXPECT_EQ(done, 1);
  EXPECT_FALSE(start().is_cached(graph_of_maxima(40)));
}

TEST_F(Caching, ExitAbandonsALargeOpThatIsCompiledInTheBackground) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_while_compiling = [this] {
    std::promise<void> has_begun;
    Runtime rt({.use_disk_cache = false, .on_progress = [&](const CompileProgress& progress) {
                  if (progress.done == 0) has_begun.set_value();
                }});
    std::filesystem::remove_all(folder / "");
    static const PlanFuture large = rt.compile_async(graph_of_maxima(200));
    has_begun.get_future().wait();
    std::atexit([] { std::fputs(error_of([] { large.get(); }).c_str(), stderr); });
    std::exit(0);
  };
  EXPECT_EXIT(exit_while_compiling(), testing::ExitedWithCode(0), "destroyed before");
}

TEST_F(Service, AForkedChildGetsErrorsInsteadOfHanging) {
  const Plan plan = rt->compile(maximum_of(2));
  const Tensor input = rt->upload<int>({i32, {2}}, {1, 2});
  const Tensor output = rt->reduce_max(input);
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    const std::vector<std::function<void()>> uses{[&] { rt->compile(op); },
                                                  [&] { rt->compile_async(op); },
                                                  [&] { first->get(); },
                                                  [&] { rt->reduce_max(input); },
                                                  [&] { plan.run({input}, {output}); },
                                                  [&] { rt->download<int>(output); },
                                                  [&] { output.ready().wait(); },
                                                  [&] { rt->finish(); },
                                                  [&] { start(); }};
    const auto silent = std::ranges::count_if(
        uses, [](const auto& use) { return error_of(use).find("fork") == std::string::npos; });
    rt.reset();
    Runtime own({.device = "cpu"});
    _exit(static_cast<int>(silent) +
          (own.download<int>(own.reduce_max(own.upload<int>({i32, {2}}, {1, 2})))[0] == 2 ? 0 : 100));
  }
  int status = -1;
  waitpid(child, &status, 0);
  may_go_on.set_value();
  EXPECT_EQ(status, 0);
  EXPECT_THAT(rt->download<int>(output), ElementsAre(2));
}

// These files hold no real binaries, and must never be made anew: users have files like them.
TEST(FormatOne, ItsKeysAndPlansStillMeanTheSame) {
  const ScratchFolder folder;
  for (const char* name : {"kernels.db", "app.kiln"})
    overwrite(folder / name, content_of(std::filesystem::path(KILN_FORMAT_1_FOLDER) / name));
  cache::Store store(folder / "kernels.db");
  cache::Bundle bundle(folder / "app.kiln");
  const DeviceInfo device{"", "Example GPU", "", "", "Example", "OpenCL 1.2", "1.0"};
  for (cache::Reader* reader : std::initializer_list<cache::Reader*>{&store, &bundle}) {
    for (const std::int64_t columns : {1, 2}) {
      const Descriptor op = Descriptor::split({f32, {4, 6}}, {.axis = 1, .sizes = {columns, -1}});
      cache::PlanEntry wanted = detail::keyed_entry(op, detail::fingerprint_of(device));
      wanted.abi = 1;
      const std::optional<cache::PlanEntry> entry = reader->find_plan(detail::plan_key(wanted));
      ASSERT_TRUE(entry) << reader->name();
      EXPECT_EQ(parse_launch_plan(entry->plan).value().launches.at(0).buffers.size(), 3);
      EXPECT_EQ(reader->find_blob(entry->blob_key).value().unpack(), "an example binary");
    }
  }
}

#ifdef KILN_HAS_REMOTE

TEST_F(Caching, DoesNotWaitForARemoteWhenItEnds) {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof address;
  ASSERT_EQ(bind(listener, reinterpret_cast<sockaddr*>(&address), size), 0);
  ASSERT_EQ(listen(listener, 1), 0);
  getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size);
  setenv("no_proxy", "*", 1);

  const std::string url = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  std::optional rt =
      start({.remote = {.url = url, .timeout = std::chrono::hours(1)}, .allow_unsigned = true});
  const PlanFuture plan = rt->compile_async(op);
  const int connection = accept(listener, nullptr, nullptr);
  rt.reset();
  EXPECT_THAT([&] { plan.get(); }, testing::ThrowsMessage<Error>(HasSubstr("the runtime was destroyed")));
  EXPECT_THAT(warnings, ElementsAre());
  close(connection);
  close(listener);
}

TEST_F(Caching, RefusesASignedPlanWithAnotherBinaryThatPassesItsChecksum) {
  ASSERT_EQ(compiles_to_run(start()), 1U);
  cache::Store built(std::exchange(file, folder / "empty.db"));
  const cache::PlanEntry entry = built.list().at(0).entry;
  const cache::Blob blob = *built.find_blob(entry.blob_key);
  const cache::Key key = cache::Key::generate();
  // Signing other bytes under the blob's key has the effect of a collision in its digest.
  for (const bool is_forged : {false, true}) {
    const cache::Blob signed_blob{blob.key, is_forged ? "other bytes" : blob.bytes};
    cache::BundleWriter writer(
        [&](const cache::PlanEntry& plan, auto) { return cache::seal_of(plan, &signed_blob, key); });
    writer.add({entry}, &blob);
    const std::string image = std::move(writer).finish();
    Runtime rt = start({.trust_keys = std::vector{key.public_pem()}});
    rt.add_bundle(image.data(), image.size());
    EXPECT_EQ(compiles_to_run(rt), is_forged ? 1U : 0U);
  }
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("a binary is not the one that its plan names")));
}

#endif

}  // namespace
}  // namespace kiln::test
