// Prints what app.cpp does, through the C API.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <kiln/kiln_c.h>

static void require(kiln_status status) {
  if (status == KILN_OK) return;
  fprintf(stderr, "%s\n", kiln_last_error());
  exit(1);
}

static kiln_tensor* upload(kiln_runtime* runtime, kiln_type type, const void* values, size_t bytes) {
  kiln_tensor* tensor = NULL;
  require(kiln_tensor_empty(runtime, &type, &tensor));
  require(kiln_runtime_write(runtime, tensor, values, bytes));
  return tensor;
}

static void print_row(kiln_runtime* runtime, const kiln_op* gather, kiln_tensor* table, int32_t row) {
  const kiln_type ids = {.dtype = KILN_I32, .rank = 1, .dims = {1}};
  kiln_tensor* inputs[] = {table, upload(runtime, ids, &row, sizeof row)};
  kiln_tensor* result = NULL;
  float values[2];
  require(kiln_runtime_apply(runtime, gather, inputs, 2, &result, 1));
  const kiln_status status = kiln_runtime_read(runtime, result, values, sizeof values);
  if (status == KILN_ERROR_INDEX_OUT_OF_RANGE) {
    printf("no row %d\n", (int)kiln_last_error_index());
  } else {
    require(status);
    printf("%g\n%g\n", values[0], values[1]);
  }
  kiln_tensor_release(result);
  kiln_tensor_release(inputs[1]);
}

static void print_negated(kiln_runtime* runtime, const float values[3]) {
  const kiln_host_input x = {{.dtype = KILN_F32, .rank = 1, .dims = {3}}, values, 3 * sizeof *values};
  kiln_model* model = NULL;
  kiln_array* y = NULL;
  require(kiln_model_load(runtime, "m.onnx", NULL, &model));
  require(kiln_model_run_host(model, &x, 1, &y, 1));
  printf("%g\n", ((const float*)kiln_array_data(y))[2]);
  kiln_array_release(y);
  kiln_model_release(model);
}

int main(void) {
  const char* json = "{\"type\": \"gather\"}";
  const float values[] = {1, 2, 3, 4, 5, 6};
  const kiln_type type = {.dtype = KILN_F32, .rank = 2, .dims = {3, 2}};
  kiln_runtime* runtime = NULL;
  kiln_op* gather = NULL;
  require(kiln_runtime_create(NULL, &runtime));
  require(kiln_op_parse(json, strlen(json), &gather));
  printf("%s\n%s\n", kiln_version(), kiln_runtime_device(runtime)->id);
  print_negated(runtime, values);

  kiln_tensor* table = upload(runtime, type, values, sizeof values);
  print_row(runtime, gather, table, 2);
  print_row(runtime, gather, table, 7);
  kiln_tensor_release(table);
  kiln_op_release(gather);
  kiln_runtime_release(runtime);
  return 0;
}
