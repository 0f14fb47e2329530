// What the tests of the C API share. A check that fails ends the program.
#pragma once

#include <kiln/kiln_c.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define CHECK(condition) check_that(condition, #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == KILN_OK)
#define FAILS(call, status, text) CHECK((call) == (status) && has_text(kiln_last_error(), text))
#define REFUSES(call, text) FAILS(call, KILN_ERROR_INVALID_ARGUMENT, text)

void check_that(bool holds, const char* condition, const char* file, int line);
bool has_text(const char* text, const char* part);
bool is_text(const char* text, const char* expected);

/// Gathers two rows of an f32[3, 2].
extern const char* const gather_json;

kiln_type matrix(kiln_dtype dtype, int64_t rows, int64_t columns);
kiln_type line(kiln_dtype dtype, int64_t length);
kiln_descriptor* parse(const char* json);
kiln_op* parse_op(const char* json);
kiln_plan* compile(kiln_runtime* runtime, const char* json);
/// Without `values`, the content is undefined.
kiln_tensor* upload(kiln_runtime* runtime, kiln_type type, const void* values);
bool holds(kiln_runtime* runtime, const kiln_tensor* tensor, const void* values);
void release_tensors(kiln_tensor** tensors, size_t count);

/// This thread's C++ allocations so far.
size_t allocation_count(void);
/// Lets this thread make that many more, and fails the rest. SIZE_MAX lifts the limit.
void limit_allocations(size_t count);

void test_descriptors(void);
void test_options(void);
void test_launches(kiln_runtime* runtime);
void test_failures(kiln_runtime* runtime);
void test_models(kiln_runtime* runtime);
void test_opencl(kiln_runtime* runtime);
