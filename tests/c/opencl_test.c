// What only the OpenCL back end has: the caller's objects, and the cache.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "check.h"

static kiln_options* options_with(const char* key, const char* value) {
  kiln_options* options;
  OK(kiln_options_create(&options));
  OK(kiln_options_set(options, key, value));
  return options;
}

static void a_plan_uses_the_callers_objects(kiln_runtime* other) {
  cl_device_id device;
  CHECK(clGetCommandQueueInfo(kiln_runtime_native_queue(other), CL_QUEUE_DEVICE, sizeof device, &device,
                              NULL) == CL_SUCCESS);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queues[] = {clCreateCommandQueue(context, device, 0, NULL),
                               clCreateCommandQueue(context, device, 0, NULL)};
  float values[10] = {1, 2, 3, 4, 5, 6};
  cl_mem memory = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
  cl_event gate = clCreateUserEvent(context, NULL);

  kiln_options* options = options_with("use_disk_cache", "no");
  kiln_runtime* runtime;
  kiln_buffer* buffer;
  OK(kiln_runtime_adopt(queues[0], options, &runtime));
  REFUSES(kiln_buffer_wrap_native(other, memory, &buffer), "another context");
  OK(kiln_buffer_wrap_native(runtime, memory, &buffer));
  CHECK(kiln_runtime_native_queue(runtime) == queues[0] && kiln_buffer_native(buffer) == memory);
  CHECK(is_text(kiln_runtime_device(runtime)->id, kiln_runtime_device(other)->id));

  const kiln_type types[] = {matrix(KILN_F32, 3, 2), matrix(KILN_F32, 2, 2)};
  kiln_tensor* tensors[] = {NULL, upload(runtime, line(KILN_I32, 2), (int32_t[]){2, 0}), NULL};
  OK(kiln_tensor_create(buffer, &types[0], 0, &tensors[0]));
  OK(kiln_tensor_create(buffer, &types[1], 24, &tensors[2]));
  kiln_plan* plan = compile(runtime, gather_json);
  kiln_event* event;
  OK(kiln_event_create(&event));
  OK(kiln_event_set_native(event, runtime, gate));
  const kiln_run_options gated = {sizeof gated, queues[1], &event, 1, NULL};
  OK(kiln_plan_run(plan, tensors, 2, tensors + 2, 1, &gated, event));
  bool is_done = true;
  OK(kiln_event_done(event, &is_done));
  cl_event launch = kiln_event_native(event);
  cl_command_queue used;
  CHECK(clGetEventInfo(launch, CL_EVENT_COMMAND_QUEUE, sizeof used, &used, NULL) == CL_SUCCESS);
  CHECK(!is_done && used == queues[1]);
  clSetUserEventStatus(gate, CL_COMPLETE);
  CHECK(clEnqueueReadBuffer(queues[0], memory, CL_TRUE, 0, sizeof values, values, 1, &launch, NULL) ==
        CL_SUCCESS);
  CHECK(values[6] == 5 && values[9] == 2);

  kiln_runtime_release(runtime);
  kiln_options_release(options);
  kiln_buffer_release(buffer);
  release_tensors(tensors, 3);
  kiln_plan_release(plan);
  kiln_event_release(event);
  clReleaseEvent(gate);
  clReleaseMemObject(memory);
  clReleaseCommandQueue(queues[0]);
  clReleaseCommandQueue(queues[1]);
  clReleaseContext(context);
}

static void count_by_kind(void* counts, const kiln_log_entry* entry) {
  CHECK(is_text(kiln_descriptor_type(entry->descriptor), "gather"));
  ++((int*)counts)[entry->kind];
}

static void count_warning(void* count, const char* message) {
  CHECK(has_text(message, "absent.kiln"));
  ++*(int*)count;
}

static void note_progress(void* kernels, size_t done, size_t total, bool in_background) {
  CHECK(total == 1 && !in_background);
  *(size_t*)kernels = done;
}

static kiln_runtime* runtime_without_compiling(kiln_options* options) {
  kiln_runtime* runtime;
  OK(kiln_options_set(options, "may_compile", "0"));
  OK(kiln_runtime_create(options, &runtime));
  return runtime;
}

/// `exporter` is the program that makes a bundle of the cache.
static void prewarmed_ops_need_no_compile(const char* exporter) {
  char folder[] = "/tmp/kiln-c-XXXXXX";
  CHECK(mkdtemp(folder) != NULL && chdir(folder) == 0);
  int heard[KILN_LOG_REMOTE_HIT + 1] = {0};
  int warnings = 0;
  kiln_descriptor* descriptor = parse(gather_json);
  kiln_options* options = options_with("cache", "kernels.db");
  OK(kiln_options_on_log(options, count_by_kind, heard, NULL));
  OK(kiln_options_on_warning(options, count_warning, &warnings, NULL));
  size_t kernels_done = 0;
  OK(kiln_options_on_progress(options, note_progress, &kernels_done, NULL));
  kiln_runtime* runtime;
  OK(kiln_runtime_create(options, &runtime));
  bool is_cached = true;
  OK(kiln_runtime_is_cached(runtime, descriptor, &is_cached));
  CHECK(!is_cached);
  OK(kiln_runtime_prewarm(runtime, &descriptor, 1));
  OK(kiln_runtime_is_cached(runtime, descriptor, &is_cached));
  kiln_counters counters = {.struct_size = sizeof counters};
  OK(kiln_runtime_counters(runtime, &counters));
  CHECK(is_cached && counters.compiled == 1 && counters.cache_misses == 1 && counters.compile_seconds > 0);
  CHECK(heard[KILN_LOG_MISS] == 1 && heard[KILN_LOG_COMPILED] == 1 && kernels_done == 1);
  kiln_runtime_release(runtime);

  runtime = runtime_without_compiling(options);
  kiln_plan_release(compile(runtime, gather_json));
  CHECK(heard[KILN_LOG_CACHE_HIT] == 1 && warnings == 0);
  kiln_runtime_release(runtime);

  CHECK(setenv("EXPORTER", exporter, 1) == 0);
  CHECK(system("\"$EXPORTER\" cache export app.kiln --cache kernels.db") == 0);
  static char bundle[1 << 22];
  FILE* file = fopen("app.kiln", "rb");
  const size_t bytes = fread(bundle, 1, sizeof bundle, file);
  fclose(file);
  OK(kiln_options_set(options, "use_disk_cache", "false"));
  OK(kiln_options_set(options, "bundles", "absent.kiln"));
  runtime = runtime_without_compiling(options);
  kiln_plan* plan;
  FAILS(kiln_runtime_compile(runtime, descriptor, &plan), KILN_ERROR_NOT_CACHED, "not cached");
  CHECK(warnings == 1);
  CHECK(kiln_runtime_add_bundle(runtime, bundle + 1, bytes - 1) != KILN_OK);
  OK(kiln_runtime_add_bundle(runtime, bundle, bytes));
  kiln_plan_release(compile(runtime, gather_json));
  CHECK(heard[KILN_LOG_BUNDLE_HIT] == 1);

  kiln_runtime_release(runtime);
  kiln_options_release(options);
  kiln_descriptor_release(descriptor);
  CHECK(system("rm app.kiln kernels.db*") == 0 && chdir("/") == 0 && rmdir(folder) == 0);
}

static bool is_set(void* flag) {
  return *(bool*)flag;
}

static void tuning_stores_its_result(void) {
  char folder[] = "/tmp/kiln-c-XXXXXX";
  CHECK(mkdtemp(folder) != NULL && chdir(folder) == 0);
  kiln_descriptor* descriptor = parse("{\"type\": \"relu\", \"dtype\": \"f32\", \"dims\": [0]}");
  kiln_options* options = options_with("cache", "kernels.db");
  kiln_runtime* runtime;
  OK(kiln_runtime_create(options, &runtime));
  bool is_cancelled = true;
  const kiln_tune_options how = {.struct_size = sizeof how, .is_cancelled = is_set, .user = &is_cancelled};
  kiln_tuning* tuning;
  FAILS(kiln_runtime_tune(runtime, &descriptor, 1, &how, &tuning), KILN_ERROR_CANCELLED, "cancelled");
  CHECK(tuning == NULL);

  is_cancelled = false;
  OK(kiln_runtime_tune(runtime, &descriptor, 1, &how, &tuning));
  const kiln_tune_result* result = kiln_tuning_at(tuning, 0);
  CHECK(result->status == KILN_TUNE_DEFAULT && result->is_finished && is_text(result->error, ""));
  CHECK(kiln_tuning_at(tuning, 1) == NULL);
  kiln_tuning_release(tuning);
  OK(kiln_runtime_tune(runtime, &descriptor, 1, NULL, &tuning));
  CHECK(kiln_tuning_at(tuning, 0)->status == KILN_TUNE_KEPT);

  kiln_tuning_release(tuning);
  kiln_runtime_release(runtime);
  kiln_options_release(options);
  kiln_descriptor_release(descriptor);
  CHECK(system("rm kernels.db*") == 0 && chdir("/") == 0 && rmdir(folder) == 0);
}

void test_opencl(kiln_runtime* runtime) {
  a_plan_uses_the_callers_objects(runtime);
  prewarmed_ops_need_no_compile(KILN_PROGRAM);
  tuning_stores_its_result();
}
