#include <pthread.h>

#include "check.h"

static const float table_values[] = {1, 2, 3, 4, 5, 6};

/// The plan of gather_json with its table, indices and rows.
typedef struct {
  kiln_plan* plan;
  kiln_tensor* tensors[3];
  kiln_event* done;
} Lookup;

static Lookup start_lookup(kiln_runtime* runtime, int32_t first, int32_t second) {
  Lookup lookup = {compile(runtime, gather_json),
                   {upload(runtime, matrix(KILN_F32, 3, 2), table_values),
                    upload(runtime, line(KILN_I32, 2), (int32_t[]){first, second}),
                    upload(runtime, matrix(KILN_F32, 2, 2), (float[4]){0})},
                   NULL};
  OK(kiln_event_create(&lookup.done));
  return lookup;
}

static kiln_status run_lookup(const Lookup* lookup, const kiln_run_options* options, kiln_event* done) {
  return kiln_plan_run(lookup->plan, lookup->tensors, 2, lookup->tensors + 2, 1, options, done);
}

static void end_lookup(Lookup* lookup) {
  kiln_plan_release(lookup->plan);
  release_tensors(lookup->tensors, 3);
  kiln_event_release(lookup->done);
}

static uint64_t launches_of(kiln_runtime* runtime) {
  kiln_counters counters = {.struct_size = sizeof counters};
  OK(kiln_runtime_counters(runtime, &counters));
  return counters.launches;
}

static void a_plan_runs_without_allocating(kiln_runtime* runtime) {
  Lookup lookup = start_lookup(runtime, 2, 0);
  CHECK(is_text(kiln_descriptor_type(kiln_plan_descriptor(lookup.plan)), "gather"));
  OK(run_lookup(&lookup, NULL, lookup.done));
  OK(kiln_event_wait(lookup.done));
  bool is_done = false;
  OK(kiln_event_done(lookup.done, &is_done));
  CHECK(is_done && holds(runtime, lookup.tensors[2], (float[]){5, 6, 1, 2}));

  kiln_event* after[] = {lookup.done, lookup.done, lookup.done, lookup.done, lookup.done};
  kiln_run_options options = {.struct_size = sizeof options, .after = after, .after_count = 4};
  const uint64_t launches = launches_of(runtime);
  const size_t before = allocation_count();
  OK(run_lookup(&lookup, &options, lookup.done));
  OK(run_lookup(&lookup, &options, NULL));
  CHECK(allocation_count() == before);
  options.after_count = 5;
  OK(run_lookup(&lookup, &options, lookup.done));
  CHECK(allocation_count() > before && launches_of(runtime) == launches + 3);
  OK(kiln_runtime_finish(runtime));

  after[1] = NULL;
  REFUSES(run_lookup(&lookup, &options, NULL), "after[1] is NULL");
  options.after_count = 2;
  REFUSES(run_lookup(&lookup, &options, NULL), "after[1] is NULL");
  REFUSES(kiln_plan_run(lookup.plan, lookup.tensors, 2, lookup.tensors, 1, NULL, NULL), "output 0");
  REFUSES(kiln_plan_run(lookup.plan, lookup.tensors, 2, lookup.tensors, (size_t)-1, NULL, NULL), "length");
  end_lookup(&lookup);
}

enum { piece_count = 40 };

typedef struct {
  kiln_runtime* runtime;
  kiln_plan* plan;
  int32_t first_value;
  size_t allocations;
} Joining;

static void* join_pieces(void* argument) {
  Joining* job = argument;
  kiln_tensor* tensors[piece_count + 1];
  int32_t values[piece_count];
  for (int i = 0; i < piece_count; ++i) {
    values[i] = job->first_value + i;
    tensors[i] = upload(job->runtime, line(KILN_I32, 1), &values[i]);
  }
  tensors[piece_count] = upload(job->runtime, line(KILN_I32, piece_count), NULL);
  for (int round = 0; round < 200; ++round) {
    const size_t before = allocation_count();
    OK(kiln_plan_run(job->plan, tensors, piece_count, tensors + piece_count, 1, NULL, NULL));
    job->allocations = allocation_count() - before;
    CHECK(holds(job->runtime, tensors[piece_count], values));
  }
  release_tensors(tensors, piece_count + 1);
  return NULL;
}

static void many_tensors_take_no_allocation_and_suit_threads(kiln_runtime* runtime) {
  kiln_type types[piece_count];
  for (int i = 0; i < piece_count; ++i) types[i] = line(KILN_I32, 1);
  kiln_op* concat = parse_op("{\"type\": \"concat\", \"axis\": 0}");
  kiln_descriptor* descriptor;
  kiln_plan* plan;
  OK(kiln_descriptor_of(concat, types, piece_count, &descriptor));
  OK(kiln_runtime_compile(runtime, descriptor, &plan));
  Joining jobs[] = {{runtime, plan, 100, SIZE_MAX}, {runtime, plan, 200, SIZE_MAX}};
  join_pieces(&jobs[0]);
  CHECK(jobs[0].allocations == 0);
  pthread_t other;
  CHECK(pthread_create(&other, NULL, join_pieces, &jobs[1]) == 0);
  join_pieces(&jobs[0]);
  CHECK(pthread_join(other, NULL) == 0);
  kiln_plan_release(plan);
  kiln_descriptor_release(descriptor);
  kiln_op_release(concat);
}

static void* meet_another_error(void* unused) {
  CHECK(is_text(kiln_last_error(), ""));
  REFUSES(kiln_event_wait(NULL), "event is NULL");
  return unused;
}

static void a_bad_index_is_reported_to_its_thread(kiln_runtime* runtime) {
  Lookup lookup = start_lookup(runtime, 1, -7);
  OK(run_lookup(&lookup, NULL, lookup.done));
  CHECK(kiln_event_wait(lookup.done) == KILN_ERROR_INDEX_OUT_OF_RANGE);
  pthread_t other;
  CHECK(pthread_create(&other, NULL, meet_another_error, NULL) == 0 && pthread_join(other, NULL) == 0);
  CHECK(has_text(kiln_last_error(), "-7") && kiln_last_error_index() == -7 && kiln_last_error_bound() == 3);
  FAILS(kiln_runtime_check(runtime), KILN_ERROR_INDEX_OUT_OF_RANGE, "-7");
  OK(kiln_runtime_check(runtime));
  OK(run_lookup(&lookup, NULL, NULL));
  FAILS(kiln_runtime_finish(runtime), KILN_ERROR_INDEX_OUT_OF_RANGE, "-7");
  FAILS(kiln_runtime_check_tensor(runtime, lookup.tensors[2]), KILN_ERROR_INDEX_OUT_OF_RANGE, "-7");
  OK(kiln_runtime_pending_writes(runtime, lookup.tensors[2], lookup.done));
  FAILS(kiln_event_wait(lookup.done), KILN_ERROR_INDEX_OUT_OF_RANGE, "-7");
  OK(kiln_runtime_mark_written(runtime, lookup.tensors[2], NULL));
  OK(kiln_runtime_pending_uses(runtime, lookup.tensors[2], lookup.done));
  OK(kiln_event_wait(lookup.done));
  REFUSES(kiln_event_wait(NULL), "NULL");
  CHECK(kiln_last_error_index() == 0 && kiln_last_error_bound() == 0);
  end_lookup(&lookup);
}

static void structs_of_a_later_header_are_understood(kiln_runtime* runtime) {
  Lookup lookup = start_lookup(runtime, 0, 0);
  struct {
    kiln_run_options known;
    size_t later;
  } options = {{.struct_size = sizeof options}, 0};
  OK(run_lookup(&lookup, &options.known, NULL));
  options.later = 1;
  FAILS(run_lookup(&lookup, &options.known, NULL), KILN_ERROR_UNSUPPORTED, "does not know");
  options.known.struct_size = 0;
  REFUSES(run_lookup(&lookup, &options.known, NULL), "options->struct_size is 0");

  struct {
    kiln_counters known;
    uint64_t later;
  } counters = {{.struct_size = sizeof counters}, 5};
  OK(kiln_runtime_counters(runtime, &counters.known));
  CHECK(counters.later == 0 && counters.known.memory_hits > 0 &&
        counters.known.struct_size == sizeof counters);
  REFUSES(kiln_runtime_counters(runtime, &(kiln_counters){.struct_size = 8}), "struct_size is 8");
  OK(kiln_runtime_finish(runtime));
  end_lookup(&lookup);
}

static void ops_compile_themselves(kiln_runtime* runtime) {
  Lookup lookup = start_lookup(runtime, 1, 2);
  kiln_tensor* results[3];
  OK(kiln_runtime_run(runtime, kiln_plan_descriptor(lookup.plan), lookup.tensors, 2, results, 1));
  OK(kiln_event_set_ready(lookup.done, results[0]));
  CHECK((kiln_event_native(lookup.done) != NULL) == (kiln_runtime_native_queue(runtime) != NULL));
  OK(kiln_runtime_run_into(runtime, kiln_plan_descriptor(lookup.plan), lookup.tensors, 2, lookup.tensors + 2,
                           1, lookup.done));
  OK(kiln_event_wait(lookup.done));
  CHECK(holds(runtime, lookup.tensors[2], (float[]){3, 4, 5, 6}));
  kiln_op* split = parse_op("{\"type\": \"split\", \"axis\": 1, \"count\": 2}");
  results[1] = results[0];
  REFUSES(kiln_runtime_apply(runtime, split, results, 1, results + 1, 1), "room for exactly 2, not 1");
  CHECK(results[1] == NULL);
  OK(kiln_runtime_apply(runtime, split, results, 1, results + 1, 2));
  CHECK(holds(runtime, results[1], (float[]){3, 5}) && holds(runtime, results[2], (float[]){4, 6}));
  release_tensors(results, 3);
  kiln_op_release(split);
  end_lookup(&lookup);
}

static void a_future_gives_a_plan_for_every_size(kiln_runtime* runtime) {
  kiln_descriptor* descriptor =
      parse("{\"type\": \"reduce_max\", \"axis\": 1, \"dtype\": \"f32\", \"dims\": [\"rows\", 2]}");
  kiln_future* future;
  REFUSES(kiln_runtime_compile_async(runtime, &descriptor, 1, 5, &future), "priority is 5");
  OK(kiln_runtime_compile_async(runtime, &descriptor, 1, KILN_PRIORITY_URGENT, &future));
  kiln_descriptor_release(descriptor);
  bool is_ready = false;
  OK(kiln_future_wait_for(future, UINT64_MAX, &is_ready));
  CHECK(is_ready);
  kiln_plan* plan;
  OK(kiln_future_get(future, &plan));
  kiln_future_release(future);

  const kiln_size rows = {"rows", 3};
  size_t launches = 0;
  REFUSES(kiln_plan_launch_count(plan, NULL, 0, &launches), "rows");
  OK(kiln_plan_launch_count(plan, &rows, 1, &launches));
  CHECK(launches == 1);

  float memory[10] = {9, 1, 2, 4, 3, 5, 6};
  kiln_buffer* buffer;
  kiln_tensor* tensors[2];
  const kiln_type types[] = {matrix(KILN_F32, 3, 2), line(KILN_F32, 3)};
  OK(kiln_buffer_wrap_host(runtime, memory, sizeof memory, &buffer));
  REFUSES(kiln_tensor_create(buffer, &types[0], 20, &tensors[0]), "too small");
  OK(kiln_tensor_create(buffer, &types[0], 4, &tensors[0]));
  OK(kiln_tensor_create(buffer, &types[1], 28, &tensors[1]));
  kiln_buffer_release(buffer);
  CHECK(kiln_tensor_offset(tensors[1]) == 28 && kiln_buffer_size(kiln_tensor_buffer(tensors[1])) == 40);
  OK(kiln_plan_run(plan, tensors, 1, tensors + 1, 1, NULL, NULL));
  CHECK(holds(runtime, tensors[1], (float[]){2, 4, 6}));
  release_tensors(tensors, 2);
  kiln_plan_release(plan);
}

static void a_plan_takes_the_callers_workspace(kiln_runtime* runtime) {
  static int32_t values[1 << 20];
  values[0] = 5;
  values[COUNT(values) - 1] = 6;
  kiln_plan* plan = compile(runtime, "{\"type\": \"reduce_sum\", \"dtype\": \"i32\", \"dims\": [1048576]}");
  size_t bytes = 0;
  OK(kiln_plan_workspace_bytes(plan, NULL, 0, &bytes));
  CHECK(bytes > 1);
  kiln_tensor* tensors[] = {upload(runtime, line(KILN_I32, COUNT(values)), values),
                            upload(runtime, (kiln_type){.dtype = KILN_I32}, NULL),
                            upload(runtime, line(KILN_U8, (int64_t)bytes - 1), NULL), NULL};
  kiln_run_options options = {.struct_size = sizeof options, .workspace = tensors[2]};
  REFUSES(kiln_plan_run(plan, tensors, 1, tensors + 1, 1, &options, NULL), "the workspace is too small");
  kiln_buffer* buffer;
  const kiln_type scratch = line(KILN_U8, (int64_t)bytes);
  OK(kiln_buffer_allocate(runtime, bytes, &buffer));
  OK(kiln_tensor_create(buffer, &scratch, 0, &tensors[3]));
  options.workspace = tensors[3];
  OK(kiln_plan_run(plan, tensors, 1, tensors + 1, 1, &options, NULL));
  CHECK(holds(runtime, tensors[1], (int32_t[]){11}));
  kiln_buffer_release(buffer);
  release_tensors(tensors, 4);
  kiln_plan_release(plan);
}

static void a_replay_sees_new_contents(kiln_runtime* runtime) {
  Lookup lookup = start_lookup(runtime, 0, 0);
  kiln_replay_step steps[] = {{lookup.plan, lookup.tensors, 2, lookup.tensors + 2, 1},
                              {NULL, NULL, 0, NULL, 0}};
  kiln_replay_options options = {.struct_size = sizeof options, .command_buffers = 3};
  kiln_replay* replay;
  REFUSES(kiln_replay_create(runtime, steps, 2, NULL, &replay), "step 2: plan is NULL");
  REFUSES(kiln_replay_create(runtime, steps, 1, &options, &replay), "command_buffers is 3");
  options.command_buffers = KILN_COMMAND_BUFFERS_OFF;
  steps[1] = steps[0];
  OK(kiln_replay_create(runtime, steps, 2, &options, &replay));
  CHECK(kiln_replay_launch_count(replay) == 2 && !kiln_replay_uses_command_buffers(replay));
  OK(kiln_runtime_write(runtime, lookup.tensors[1], (int32_t[]){1, 2}, 8));
  const size_t before = allocation_count();
  OK(kiln_replay_run(replay, NULL, 0, lookup.done));
  OK(kiln_replay_run(replay, &lookup.done, 1, NULL));
  CHECK(allocation_count() == before && holds(runtime, lookup.tensors[2], (float[]){3, 4, 5, 6}));
  kiln_replay_release(replay);
  end_lookup(&lookup);
}

static void a_product_takes_a_transposed_view(kiln_runtime* runtime) {
  kiln_plan* plan =
      compile(runtime,
              "{\"type\": \"matmul\", \"inputs\": [{\"dtype\": \"f32\", \"dims\": [\"rows\", 2]},"
              " {\"dtype\": \"f32\", \"dims\": [2, 3], \"strides\": [1, 2]}]}");
  kiln_type transposed = {KILN_F32, 2, {2, 3}, {1, 2}, .has_strides = true};
  kiln_tensor* tensors[] = {upload(runtime, matrix(KILN_F32, 1, 2), (float[]){10, 1}),
                            upload(runtime, transposed, table_values),
                            upload(runtime, matrix(KILN_F32, 1, 3), NULL)};
  OK(kiln_plan_run(plan, tensors, 2, tensors + 2, 1, NULL, NULL));
  CHECK(holds(runtime, tensors[2], (float[]){14, 25, 36}));
  release_tensors(tensors, 3);
  kiln_plan_release(plan);
}

static void a_profile_lists_the_launches(kiln_runtime* runtime) {
  Lookup lookup = start_lookup(runtime, 2, 0);
  kiln_profile_options options = {.struct_size = sizeof options, .runs = 2};
  kiln_profile* profile;
  const uint64_t before = launches_of(runtime);
  OK(kiln_runtime_profile(runtime, lookup.plan, lookup.tensors, 2, &options, &profile));
  CHECK(launches_of(runtime) == before + 3);
  CHECK(is_text(kiln_profile_device(profile), kiln_runtime_device(runtime)->name));
  CHECK(kiln_profile_launch_count(profile) == 1 && kiln_profile_at(profile, 1) == NULL);
  const kiln_launch_profile* launch = kiln_profile_at(profile, 0);
  CHECK(is_text(launch->kernel, "gather_0") && launch->node_count == 1 &&
        is_text(launch->nodes[0], "gather"));
  CHECK(launch->position_count == 0 && launch->bytes == 40 && launch->us == kiln_profile_us(profile));
  CHECK(has_text(kiln_profile_table(profile), "gather_0") &&
        has_text(kiln_profile_trace(profile), "traceEvents"));
  kiln_profile_release(profile);

  options.runs = -1;
  REFUSES(kiln_runtime_profile(runtime, lookup.plan, lookup.tensors, 2, &options, &profile), "1 run or more");
  REFUSES(kiln_runtime_profile(runtime, NULL, lookup.tensors, 2, NULL, &profile), "plan");
  CHECK(profile == NULL && kiln_profile_table(profile) == NULL && kiln_profile_at(profile, 0) == NULL);
  end_lookup(&lookup);
}

void test_launches(kiln_runtime* runtime) {
  a_plan_runs_without_allocating(runtime);
  many_tensors_take_no_allocation_and_suit_threads(runtime);
  a_bad_index_is_reported_to_its_thread(runtime);
  structs_of_a_later_header_are_understood(runtime);
  ops_compile_themselves(runtime);
  a_future_gives_a_plan_for_every_size(runtime);
  a_plan_takes_the_callers_workspace(runtime);
  a_replay_sees_new_contents(runtime);
  a_profile_lists_the_launches(runtime);
  a_product_takes_a_transposed_view(runtime);
}
