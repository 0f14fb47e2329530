#include <string.h>

#include "check.h"

/// (float[n, 2] x, float[2] z) => (float[n, 2] y) { [sum] y = Add(x, z) }
static const char model_file[] =
    "\010\012:W\012\025\012\001x\012\001z\022\001y\032\003sum\042\003Add:\000\022\001m"
    "Z\024\012\001x\022\017\012\015\010\001\022\011\012\003\022\001n\012\002\010\002"
    "Z\017\012\001z\022\012\012\010\010\001\022\004\012\002\010\002"
    "b\024\012\001y\022\017\012\015\010\001\022\011\012\003\022\001n\012\002\010\002"
    "B\004\012\000\020\025";

/// (float[n] p, float[k] x) => (y, s) { y = Concat(p, x)  s = ReduceSum(y) }
static const char stateful_file[] =
    "\010\012\072t\012\040\012\001p\012\001x\022\001y\042\006Concat\052\013\012"
    "\004axis\030\000\240\001\002\072\000\012\023\012\001y\022\001s\042\011Redu"
    "ceSum\072\000\022\001mZ\020\012\001p\022\013\012\011\010\001\022\005\012\003\022"
    "\001nZ\020\012\001x\022\013\012\011\010\001\022\005\012\003\022\001kb\011\012\001y\022"
    "\004\012\002\010\001b\011\012\001s\022\004\012\002\010\001B\004\012\000\020\025";

static const float rows[] = {1, 2, 3, 4};
static const float shifts[] = {10, 20};
static const float shifted[] = {11, 22, 13, 24};

static kiln_status load(kiln_runtime* runtime, const kiln_model_options* options, kiln_model** model) {
  return kiln_model_from_bytes(runtime, model_file, sizeof model_file - 1, options, model);
}

static void it_tells_its_tensors(kiln_runtime* runtime) {
  const kiln_size three = {"n", 3};
  const kiln_model_options options = {.struct_size = sizeof options, .dims = &three, .dim_count = 1};
  kiln_model* model;
  OK(load(runtime, NULL, &model));
  CHECK(kiln_model_input_count(model) == 2 && kiln_model_input(model, 2) == NULL);
  CHECK(is_text(kiln_model_input(model, 1)->name, "z") && kiln_model_descriptor(model, 0) != NULL);
  const kiln_model_tensor* y = kiln_model_output(model, 0);
  CHECK(y->has_dims && y->type.dims[0] == -1 && is_text(y->dim_names[0], "n") && y->dim_names[1] == NULL);
  kiln_model_release(model);

  OK(load(runtime, &options, &model));
  CHECK(kiln_model_output(model, 0)->type.dims[0] == 3);
  kiln_model_release(model);
}

static void it_runs_on_arrays_and_on_tensors(kiln_runtime* runtime) {
  const kiln_host_input arrays[] = {{matrix(KILN_F32, 2, 2), rows, sizeof rows},
                                    {line(KILN_F32, 2), shifts, sizeof shifts}};
  kiln_tensor* tensors[3] = {upload(runtime, arrays[0].type, rows), upload(runtime, arrays[1].type, shifts)};
  kiln_model* model;
  kiln_array* result;
  kiln_profile* profile;
  OK(load(runtime, NULL, &model));
  OK(kiln_model_run_host(model, arrays, 2, &result, 1));
  OK(kiln_model_run(model, tensors, 2, tensors + 2, 1));
  OK(kiln_model_profile(model, tensors, 2, NULL, &profile));
  kiln_model_release(model);

  CHECK(kiln_array_type(result)->dims[0] == 2 &&
        memcmp(kiln_array_data(result), shifted, sizeof shifted) == 0);
  CHECK(holds(runtime, tensors[2], shifted));
  CHECK(is_text(kiln_profile_at(profile, 0)->nodes[0], "sum"));
  kiln_profile_release(profile);
  kiln_array_release(result);
  release_tensors(tensors, COUNT(tensors));
}

static void bad_arguments_are_named(kiln_runtime* runtime) {
  kiln_host_input arrays[] = {{matrix(KILN_F32, 2, 2), rows, sizeof rows},
                              {line(KILN_F32, 4), rows, sizeof rows}};
  const kiln_model_options options = {.struct_size = sizeof options, .precision = 7};
  kiln_model* model;
  kiln_array* result;
  REFUSES(load(NULL, NULL, &model), "runtime is NULL");
  REFUSES(load(runtime, &options, &model), "f32 or f16");
  REFUSES(kiln_model_from_bytes(runtime, model_file, 40, NULL, &model), "the model");
  REFUSES(kiln_model_load(runtime, NULL, NULL, &model), "path is NULL");
  CHECK(kiln_model_load(runtime, "absent.onnx", NULL, &model) != KILN_OK && model == NULL);
  CHECK(has_text(kiln_last_error(), "absent.onnx") && kiln_model_input_count(model) == 0);

  OK(load(runtime, NULL, &model));
  REFUSES(kiln_model_run_host(model, arrays, 1, &result, 1), "takes 2 inputs, not 1");
  REFUSES(kiln_model_run_host(model, arrays, 2, &result, 1), "\"z\" has the wrong dims");
  arrays[0].bytes = 4;
  REFUSES(kiln_model_run_host(model, arrays, 2, &result, 1), "inputs[0]");
  CHECK(result == NULL);
  kiln_model_release(model);
}

static void a_state_keeps_what_is_appended(kiln_runtime* runtime) {
  const kiln_model_options options = {.struct_size = sizeof options, .stateful = 1};
  const kiln_host_input x = {line(KILN_F32, 2), shifts, sizeof shifts};
  kiln_model* model;
  kiln_state* state;
  kiln_array* sum;
  OK(kiln_model_from_bytes(runtime, stateful_file, sizeof stateful_file - 1, &options, &model));
  REFUSES(kiln_state_create(model, 0, NULL, 0, &state), "capacity");
  OK(kiln_state_create(model, 5, NULL, 0, &state));
  kiln_model_release(model);
  for (int run = 1; run <= 2; ++run) {
    OK(kiln_state_run_host(state, &x, 1, &sum, 1));
    CHECK(*(const float*)kiln_array_data(sum) == (float)run * 30);
    kiln_array_release(sum);
  }
  REFUSES(kiln_state_run_host(state, &x, 1, &sum, 1), "no room for 2");
  CHECK(kiln_state_length(state) == 4);
  OK(kiln_state_rewind(state, 1));

  kiln_tensor* tensors[] = {upload(runtime, x.type, shifts), NULL};
  kiln_profile* profile;
  float total = 0;
  OK(kiln_state_profile(state, tensors, 1, NULL, &profile));
  OK(kiln_state_run(state, tensors, 1, tensors + 1, 1));
  OK(kiln_runtime_read(runtime, tensors[1], &total, sizeof total));
  CHECK(total == 40 && kiln_state_length(state) == 3);
  kiln_profile_release(profile);
  kiln_tensor_release(tensors[0]);
  kiln_tensor_release(tensors[1]);
  kiln_state_release(state);
}

void test_models(kiln_runtime* runtime) {
  it_tells_its_tensors(runtime);
  it_runs_on_arrays_and_on_tensors(runtime);
  bad_arguments_are_named(runtime);
  a_state_keeps_what_is_appended(runtime);
}
