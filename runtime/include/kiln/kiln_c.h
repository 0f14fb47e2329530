// Kiln's C API, for C99 and for other languages. Each function does what its C++ namesake does, so the
// C++ headers beside this one have the finer rules. It needs no OpenCL headers.
//
// - A function that can fail returns a kiln_status, and kiln_last_error then says why. No exception leaves
//   it.
// - A function that fills a `kiln_x**` gives you a handle, or NULL on failure. Pass it to kiln_x_release
//   once. Handles keep what they need, so release them in any order. Releasing NULL does nothing.
// - A returned pointer is borrowed from the handle that was asked, and lives as long as that does.
// - Kiln copies the text, structs and arrays that it is given. An array of no items may be NULL. Any other
//   NULL that is not allowed is an error, or makes a function without a status return 0 or NULL.
// - Threads may share any handle, except a kiln_options while it is set and a kiln_event while it is filled.
// - Numbers and structs keep their meaning in later versions. A struct that starts with `struct_size` may
//   grow: zero it, and set that to its `sizeof`. An older library refuses only new members that are not zero.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <kiln/export.h>
#include <kiln/version.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(bugprone-reserved-identifier): OpenCL's handles point to these.
struct _cl_command_queue;
struct _cl_event;
struct _cl_mem;
// NOLINTEND(bugprone-reserved-identifier)

typedef struct kiln_array kiln_array;
typedef struct kiln_buffer kiln_buffer;
typedef struct kiln_descriptor kiln_descriptor;
typedef struct kiln_devices kiln_devices;
typedef struct kiln_event kiln_event;
typedef struct kiln_future kiln_future;
typedef struct kiln_manifest kiln_manifest;
typedef struct kiln_model kiln_model;
typedef struct kiln_op kiln_op;
typedef struct kiln_options kiln_options;
typedef struct kiln_plan kiln_plan;
typedef struct kiln_profile kiln_profile;
typedef struct kiln_replay kiln_replay;
typedef struct kiln_runtime kiln_runtime;
typedef struct kiln_state kiln_state;
typedef struct kiln_tensor kiln_tensor;
typedef struct kiln_tuning kiln_tuning;

/// The version of the library that is running, which may be later than KILN_VERSION.
KILN_API const char* kiln_version(void);

// Errors

typedef int32_t kiln_status;
enum {
  KILN_OK = 0,
  KILN_ERROR_INVALID_ARGUMENT = 1,    ///< A bad descriptor, tensor, option or file.
  KILN_ERROR_UNSUPPORTED = 2,         ///< Well formed, but beyond this build or this device.
  KILN_ERROR_INDEX_OUT_OF_RANGE = 3,  ///< A kernel met a bad index.
  KILN_ERROR_DEVICE_NOT_FOUND = 4,
  KILN_ERROR_DEVICE = 5,  ///< The driver failed, or the device has no room for a buffer.
  KILN_ERROR_IO = 6,
  KILN_ERROR_INTERNAL = 7,
  KILN_ERROR_NOT_CACHED = 8,  ///< The op needs a compile, and compiling is turned off.
  KILN_ERROR_CANCELLED = 9,   ///< The runtime went before a compile's turn, or tuning was cancelled.
  KILN_ERROR_OUT_OF_MEMORY = 10
};

/// Such as `invalid_argument`, or `unknown`.
KILN_API const char* kiln_status_name(kiln_status status);
/// The message of this thread's last failure, cut to 4 KiB, which its next one overwrites. Never NULL. Where
/// a task can move between threads, as in Go, read it before yielding.
KILN_API const char* kiln_last_error(void);
/// If that was KILN_ERROR_INDEX_OUT_OF_RANGE, the index and the bound that it broke. Else 0.
KILN_API int64_t kiln_last_error_index(void);
KILN_API int64_t kiln_last_error_bound(void);

// Types

/// 0 is none, so that a dtype that was left out is an error.
typedef int32_t kiln_dtype;
enum {
  KILN_BOOL = 1,
  KILN_U8 = 2,
  KILN_I8 = 3,
  KILN_U16 = 4,
  KILN_I16 = 5,
  KILN_U32 = 6,
  KILN_I32 = 7,
  KILN_U64 = 8,
  KILN_I64 = 9,
  KILN_F16 = 10,
  KILN_BF16 = 11,
  KILN_F32 = 12,
  KILN_F64 = 13
};

/// 0 and NULL for what is not a dtype.
KILN_API size_t kiln_dtype_size(kiln_dtype dtype);
KILN_API const char* kiln_dtype_name(kiln_dtype dtype);

enum { KILN_MAX_RANK = 8 };

/// What a tensor holds and how it is laid out, in NumPy's order. For example
/// `{.dtype = KILN_F32, .rank = 2, .dims = {64, 4096}}`. Start it from zeros, as dims past `rank`, strides
/// without `has_strides` and a scale without `is_quantized` are refused.
typedef struct kiln_type {
  kiln_dtype dtype;
  int32_t rank;
  int64_t dims[KILN_MAX_RANK];  ///< In a descriptor's types, -1 for one that has a name.
  /// In elements. They need `has_strides`; without, the tensor is dense.
  int64_t strides[KILN_MAX_RANK];
  bool has_strides;
  bool is_quantized;  ///< Whether the next two are used.
  float scale;
  int32_t zero_point;
} kiln_type;

/// From the first element to the end of the last: the room that the tensor needs in a buffer.
KILN_API kiln_status kiln_type_span_bytes(const kiln_type* type, size_t* bytes);

/// The value of a named extent.
typedef struct kiln_size {
  const char* name;
  int64_t value;
} kiln_size;

// Ops and descriptors, which need no device. JSON needs no terminating zero.

/// A descriptor's JSON less its inputs, such as `{"type": "softmax", "axis": 1}`.
KILN_API kiln_status kiln_op_parse(const char* json, size_t bytes, kiln_op** op);
KILN_API void kiln_op_release(kiln_op* op);

/// As kiln_descriptor_parse, for the status alone.
KILN_API kiln_status kiln_validate(const char* json, size_t bytes);
/// Any op or graph, with or without named extents.
KILN_API kiln_status kiln_descriptor_parse(const char* json, size_t bytes, kiln_descriptor** descriptor);
KILN_API kiln_status kiln_descriptor_of(const kiln_op* op, const kiln_type* inputs, size_t input_count,
                                        kiln_descriptor** descriptor);
/// The same op writing into views.
KILN_API kiln_status kiln_descriptor_with_outputs(const kiln_descriptor* descriptor, const kiln_type* outputs,
                                                  size_t output_count, kiln_descriptor** result);
/// The same op with these values baked in. Other names stay.
KILN_API kiln_status kiln_descriptor_bind(const kiln_descriptor* descriptor, const kiln_size* sizes,
                                          size_t size_count, kiln_descriptor** result);
KILN_API void kiln_descriptor_release(kiln_descriptor* descriptor);

/// Such as `gather`.
KILN_API const char* kiln_descriptor_type(const kiln_descriptor* descriptor);
/// The canonical form: every spelling of an op gives the same text.
KILN_API const char* kiln_descriptor_json(const kiln_descriptor* descriptor);
KILN_API size_t kiln_descriptor_input_count(const kiln_descriptor* descriptor);
KILN_API size_t kiln_descriptor_output_count(const kiln_descriptor* descriptor);
KILN_API kiln_status kiln_descriptor_input(const kiln_descriptor* descriptor, size_t index, kiln_type* type);
KILN_API kiln_status kiln_descriptor_output(const kiln_descriptor* descriptor, size_t index, kiln_type* type);
/// The name or formula of a dim, such as `past + 1`. NULL if it is a number, or is not there.
KILN_API const char* kiln_descriptor_input_dim_name(const kiln_descriptor* descriptor, size_t index,
                                                    size_t axis);
KILN_API const char* kiln_descriptor_output_dim_name(const kiln_descriptor* descriptor, size_t index,
                                                     size_t axis);
/// The named extents. NULL past the last.
KILN_API size_t kiln_descriptor_name_count(const kiln_descriptor* descriptor);
KILN_API const char* kiln_descriptor_name(const kiln_descriptor* descriptor, size_t index);
/// The values that inputs of these types give the names, in their order. `size_count` must be their count.
/// The names are borrowed from the descriptor.
KILN_API kiln_status kiln_descriptor_sizes_of(const kiln_descriptor* descriptor, const kiln_type* inputs,
                                              size_t input_count, kiln_size* sizes, size_t size_count);

/// A JSON array of descriptors, or JSON Lines.
KILN_API kiln_status kiln_manifest_parse(const char* text, size_t bytes, kiln_manifest** manifest);
KILN_API void kiln_manifest_release(kiln_manifest* manifest);
KILN_API size_t kiln_manifest_count(const kiln_manifest* manifest);
/// An array of that many, which belong to the manifest.
KILN_API kiln_descriptor* const* kiln_manifest_descriptors(const kiln_manifest* manifest);

// Devices

/// Only Kiln makes one, and a later version may add to its end.
typedef struct kiln_device_info {
  const char* id;  ///< What selects it: `opencl:0` or `cpu`.
  const char* name;
  const char* kind;  ///< `gpu`, `cpu` or `accelerator`.
  const char* vendor;
  const char* platform;
  const char* version;
  const char* driver;
  int64_t compute_units;
  uint64_t memory_bytes;
  const char* chip;  ///< What tells apart chips of one name.
  int address_bits;
  int process_bits;
  int has_compiler;
  const char* unusable;  ///< Why Kiln cannot use it. Empty if it can.
} kiln_device_info;

/// The OpenCL devices, and last the CPU back end.
KILN_API kiln_status kiln_devices_list(kiln_devices** devices);
KILN_API void kiln_devices_release(kiln_devices* devices);
KILN_API size_t kiln_devices_count(const kiln_devices* devices);
/// NULL past the last.
KILN_API const kiln_device_info* kiln_devices_at(const kiln_devices* devices, size_t index);

// A runtime's options. What is not set comes from the environment and the defaults.

KILN_API kiln_status kiln_options_create(kiln_options** options);
KILN_API void kiln_options_release(kiln_options* options);
/// `key` is a field of kiln::RuntimeOptions, such as `device`, `may_compile` or `remote.s3.region`. `value`
/// is text such as `cpu`, `false`, `512M` or `2.5s`. For `bundles` and `trust_keys`, each call adds one item,
/// and an empty value leaves none.
KILN_API kiln_status kiln_options_set(kiln_options* options, const char* key, const char* value);

typedef int32_t kiln_log_kind;
enum {
  KILN_LOG_CACHE_HIT = 0,
  KILN_LOG_BUNDLE_HIT = 1,
  KILN_LOG_MISS = 2,
  KILN_LOG_COMPILED = 3,
  KILN_LOG_REMOTE_HIT = 4
};

/// What became of one op. It lives for the call. A later version may add to its end.
typedef struct kiln_log_entry {
  kiln_log_kind kind;
  bool in_background;
  const kiln_descriptor* descriptor;
  size_t kernels;
  double seconds;
} kiln_log_entry;

typedef void (*kiln_log_callback)(void* user, const kiln_log_entry* entry);
typedef void (*kiln_warning_callback)(void* user, const char* message);
/// `done` of a compile's `total` kernels are ready.
typedef void (*kiln_progress_callback)(void* user, size_t done, size_t total, bool in_background);
/// Must call `task(context, i)` once for each i below `count`, on any threads, and return when all have.
typedef void (*kiln_parallel_for_callback)(void* user, size_t count,
                                           void (*task)(void* context, size_t index), void* context);
typedef void (*kiln_release_callback)(void* user);

/// A callback may be called from several threads at once, and must return normally. The first three must not
/// use the runtime. NULL restores the default. `release`, which may be NULL, is called once, when no options,
/// runtime or plan can call back any more, and at once on failure.
KILN_API kiln_status kiln_options_on_log(kiln_options* options, kiln_log_callback callback, void* user,
                                         kiln_release_callback release);
KILN_API kiln_status kiln_options_on_warning(kiln_options* options, kiln_warning_callback callback,
                                             void* user, kiln_release_callback release);
KILN_API kiln_status kiln_options_on_progress(kiln_options* options, kiln_progress_callback callback,
                                              void* user, kiln_release_callback release);
/// Your own pool for the CPU back end. The option `threads` gives its size.
KILN_API kiln_status kiln_options_parallel_for(kiln_options* options, kiln_parallel_for_callback callback,
                                               void* user, kiln_release_callback release);

// Runtimes

/// `options` may be NULL.
KILN_API kiln_status kiln_runtime_create(const kiln_options* options, kiln_runtime** runtime);
/// Takes the queue's context and device, and retains it. The option `device` is ignored.
KILN_API kiln_status kiln_runtime_adopt(struct _cl_command_queue* queue, const kiln_options* options,
                                        kiln_runtime** runtime);
KILN_API void kiln_runtime_release(kiln_runtime* runtime);

KILN_API const kiln_device_info* kiln_runtime_device(const kiln_runtime* runtime);
/// NULL on the CPU back end.
KILN_API struct _cl_command_queue* kiln_runtime_native_queue(const kiln_runtime* runtime);

typedef struct kiln_counters {
  size_t struct_size;
  uint64_t compiled;     ///< Kernels built from source.
  uint64_t cache_hits;   ///< Kernels taken from stored binaries.
  uint64_t memory_hits;  ///< Plans that this runtime already had.
  uint64_t launches;
  uint64_t cache_misses;         ///< Plans that were not in the cache, in a bundle or at the remote.
  double compile_seconds;        ///< In the driver, building from source.
  double load_seconds;           ///< In the driver, loading stored binaries.
  uint64_t blocking_compiles;    ///< Ops that a calling thread built from source.
  uint64_t background_compiles;  ///< Ops that the runtime's own thread did.
  uint64_t remote_hits;          ///< Those of the cache hits that came from the remote.
} kiln_counters;

KILN_API kiln_status kiln_runtime_counters(const kiln_runtime* runtime, kiln_counters* counters);
/// Reports, once, a bad index that a finished launch on any queue has met.
KILN_API kiln_status kiln_runtime_check(kiln_runtime* runtime);
/// Waits for the runtime's queue, then checks.
KILN_API kiln_status kiln_runtime_finish(kiln_runtime* runtime);

// Compiling

/// Looks in memory, in the cache, in the bundles and at the remote, and compiles only after those.
KILN_API kiln_status kiln_runtime_compile(kiln_runtime* runtime, const kiln_descriptor* descriptor,
                                          kiln_plan** plan);

typedef int32_t kiln_priority;
enum { KILN_PRIORITY_BACKGROUND = -1, KILN_PRIORITY_NORMAL = 0, KILN_PRIORITY_URGENT = 1 };

/// The same on the runtime's own thread, where ops that wait together are compiled together, which is much
/// faster. Fills `count` futures.
KILN_API kiln_status kiln_runtime_compile_async(kiln_runtime* runtime, kiln_descriptor* const* descriptors,
                                                size_t count, kiln_priority priority, kiln_future** futures);
/// Waits at most that long, and tells whether kiln_future_get would return at once.
KILN_API kiln_status kiln_future_wait_for(const kiln_future* future, uint64_t nanoseconds, bool* is_ready);
/// Waits, and gives the plan or the error of compiling. It may be called again.
KILN_API kiln_status kiln_future_get(const kiln_future* future, kiln_plan** plan);
KILN_API void kiln_future_release(kiln_future* future);

/// Puts the ops in the cache and pins them, without making plans. Tries all, and reports the first failure.
KILN_API kiln_status kiln_runtime_prewarm(kiln_runtime* runtime, kiln_descriptor* const* descriptors,
                                          size_t count);
/// Copies a bundle from memory, to look in after the others.
KILN_API kiln_status kiln_runtime_add_bundle(kiln_runtime* runtime, const void* data, size_t bytes);
/// Whether the cache or a bundle holds the op. Always true on the CPU back end.
KILN_API kiln_status kiln_runtime_is_cached(kiln_runtime* runtime, const kiln_descriptor* descriptor,
                                            bool* is_cached);

// Tuning

typedef struct kiln_tune_options {
  size_t struct_size;
  double budget_seconds;   ///< For all the ops together. 0 gives each 10.
  const kiln_size* sizes;  ///< The values at which to time named extents.
  size_t size_count;
  /// May be NULL. It is asked on the calling thread, and true ends the call with KILN_ERROR_CANCELLED.
  bool (*is_cancelled)(void* user);
  void* user;
  int64_t again;  ///< Unless 0, it searches again where an earlier search has finished.
} kiln_tune_options;

typedef int32_t kiln_tune_status;
enum {
  KILN_TUNE_TUNED = 0,    ///< A winner is stored.
  KILN_TUNE_DEFAULT = 1,  ///< Nothing beat the default, so that is stored.
  KILN_TUNE_KEPT = 2,     ///< Its search had finished before.
  KILN_TUNE_SKIPPED = 3,  ///< The budget ran out before its turn.
  KILN_TUNE_FAILED = 4    ///< `error` says why.
};

/// Only Kiln makes one, and a later version may add to its end.
typedef struct kiln_tune_result {
  kiln_tune_status status;
  bool is_finished;  ///< The search ran out of candidates, not of time.
  double default_us;
  double us;
  const char* schedule;  ///< Empty for the default.
  size_t candidates;
  const char* rejected;  ///< A line for each candidate that was wrong or failed, with the reason.
  const char* error;
} kiln_tune_result;

/// Searches for faster kernels in this process, and pins the best in the cache. `options` may be NULL.
KILN_API kiln_status kiln_runtime_tune(kiln_runtime* runtime, kiln_descriptor* const* descriptors,
                                       size_t count, const kiln_tune_options* options, kiln_tuning** tuning);
/// The result for a descriptor. NULL past the last.
KILN_API const kiln_tune_result* kiln_tuning_at(const kiln_tuning* tuning, size_t index);
KILN_API void kiln_tuning_release(kiln_tuning* tuning);

// Buffers and tensors

KILN_API kiln_status kiln_buffer_allocate(kiln_runtime* runtime, size_t bytes, kiln_buffer** buffer);
/// Retains it, and copies nothing.
KILN_API kiln_status kiln_buffer_wrap_native(kiln_runtime* runtime, struct _cl_mem* native,
                                             kiln_buffer** buffer);
/// The memory must outlive its launches. As a device may keep its own copy, go through kiln_runtime_write and
/// kiln_runtime_read to change it or to see results; they may be given this very memory.
KILN_API kiln_status kiln_buffer_wrap_host(kiln_runtime* runtime, void* host, size_t bytes,
                                           kiln_buffer** buffer);
KILN_API void kiln_buffer_release(kiln_buffer* buffer);
KILN_API size_t kiln_buffer_size(const kiln_buffer* buffer);
/// NULL if it is empty or not OpenCL's.
KILN_API struct _cl_mem* kiln_buffer_native(const kiln_buffer* buffer);
/// The bytes themselves on the CPU back end; NULL on any other.
KILN_API void* kiln_buffer_data(const kiln_buffer* buffer);

/// A view at `offset` bytes, which may be any multiple of the element size.
KILN_API kiln_status kiln_tensor_create(const kiln_buffer* buffer, const kiln_type* type, size_t offset,
                                        kiln_tensor** tensor);
/// A tensor in a new buffer, with undefined content.
KILN_API kiln_status kiln_tensor_empty(kiln_runtime* runtime, const kiln_type* type, kiln_tensor** tensor);
KILN_API void kiln_tensor_release(kiln_tensor* tensor);
KILN_API const kiln_type* kiln_tensor_type(const kiln_tensor* tensor);
KILN_API const kiln_buffer* kiln_tensor_buffer(const kiln_tensor* tensor);
KILN_API size_t kiln_tensor_offset(const kiln_tensor* tensor);

/// These block, after the work already in the runtime's queue and the tensor's launches on any other. On the
/// host, the elements lie densely in NumPy's order whatever the tensor's strides; `bytes` must be their exact
/// size.
KILN_API kiln_status kiln_runtime_write(kiln_runtime* runtime, const kiln_tensor* tensor, const void* host,
                                        size_t bytes);
/// Having copied the values, reports a bad index that any of them may depend on.
KILN_API kiln_status kiln_runtime_read(kiln_runtime* runtime, const kiln_tensor* tensor, void* host,
                                       size_t bytes);
/// Reports what a read would. It waits only if the values depend on indices that are not yet known to be
/// good.
KILN_API kiln_status kiln_runtime_check_tensor(kiln_runtime* runtime, const kiln_tensor* tensor);

/// For code that reaches a tensor's memory by itself. It may read after the event that the first fills, and
/// write after the second's. Each stands for the launches so far on all queues, and reports what a read
/// would.
KILN_API kiln_status kiln_runtime_pending_writes(kiln_runtime* runtime, const kiln_tensor* tensor,
                                                 kiln_event* event);
KILN_API kiln_status kiln_runtime_pending_uses(kiln_runtime* runtime, const kiln_tensor* tensor,
                                               kiln_event* event);
/// Tells Kiln that such code has overwritten the tensor, or will have at `write`, which may be NULL. Launches
/// on any queue wait for that, and the tensor no longer depends on an earlier bad index.
KILN_API kiln_status kiln_runtime_mark_written(kiln_runtime* runtime, const kiln_tensor* tensor,
                                               const kiln_event* write);

// Ops that compile themselves. Each compiles on first use, allocates its results and returns without waiting.
// `output_count` must be the op's.

KILN_API kiln_status kiln_runtime_apply(kiln_runtime* runtime, const kiln_op* op, kiln_tensor* const* inputs,
                                        size_t input_count, kiln_tensor** outputs, size_t output_count);
KILN_API kiln_status kiln_runtime_run(kiln_runtime* runtime, const kiln_descriptor* descriptor,
                                      kiln_tensor* const* inputs, size_t input_count, kiln_tensor** outputs,
                                      size_t output_count);
/// The same into your tensors. It fills `done`, which may be NULL.
KILN_API kiln_status kiln_runtime_run_into(kiln_runtime* runtime, const kiln_descriptor* descriptor,
                                           kiln_tensor* const* inputs, size_t input_count,
                                           kiln_tensor* const* outputs, size_t output_count,
                                           kiln_event* done);

// Events. You make one and have launches fill it, as often as you like, so that they need not allocate.

/// It starts as an event that has already happened.
KILN_API kiln_status kiln_event_create(kiln_event** event);
/// Cancels nothing.
KILN_API void kiln_event_release(kiln_event* event);
/// Fills it with your own OpenCL event, which is retained.
KILN_API kiln_status kiln_event_set_native(kiln_event* event, kiln_runtime* runtime,
                                           struct _cl_event* native);
/// Fills it with the launch that computes the result of one of the ops above.
KILN_API kiln_status kiln_event_set_ready(kiln_event* event, const kiln_tensor* tensor);
/// Blocks until the launch ends, and reports a bad index that it met or that its inputs depend on.
KILN_API kiln_status kiln_event_wait(const kiln_event* event);
KILN_API kiln_status kiln_event_done(const kiln_event* event, bool* is_done);
/// Valid until the event is filled again or released. NULL if there is none. It flushes the launch's queue.
KILN_API struct _cl_event* kiln_event_native(const kiln_event* event);

// Plans

typedef struct kiln_run_options {
  size_t struct_size;
  /// A queue on the runtime's context and device, in order or not. The runtime's own if NULL.
  struct _cl_command_queue* queue;
  /// The launch starts after these. More than four take an allocation.
  kiln_event* const* after;
  size_t after_count;
  /// Dense scratch of at least kiln_plan_workspace_bytes, at an offset that is a multiple of 8. If NULL, the
  /// plan uses its own.
  const kiln_tensor* workspace;
} kiln_run_options;

/// Checks the tensors and starts the op without waiting, compiling or allocating. `options` may be NULL.
/// It fills `done`. NULL spares the driver an event, and leaves a bad index to kiln_runtime_finish.
KILN_API kiln_status kiln_plan_run(const kiln_plan* plan, kiln_tensor* const* inputs, size_t input_count,
                                   kiln_tensor* const* outputs, size_t output_count,
                                   const kiln_run_options* options, kiln_event* done);
KILN_API void kiln_plan_release(kiln_plan* plan);
KILN_API const kiln_descriptor* kiln_plan_descriptor(const kiln_plan* plan);
/// These two need the value of each named extent.
KILN_API kiln_status kiln_plan_workspace_bytes(const kiln_plan* plan, const kiln_size* sizes,
                                               size_t size_count, size_t* bytes);
KILN_API kiln_status kiln_plan_launch_count(const kiln_plan* plan, const kiln_size* sizes, size_t size_count,
                                            size_t* count);

// Profiles: where a plan's time goes

typedef struct kiln_profile_options {
  size_t struct_size;
  int64_t runs;  ///< After one that warms up. The result is the run of median length. 0 takes 5.
} kiln_profile_options;

/// One kernel, or on the CPU back end one stage. Only Kiln makes one, and a later version may add to its end.
typedef struct kiln_launch_profile {
  const char* kernel;
  const char* const* nodes;  ///< Those that it holds a part of, by their names or else their types.
  size_t node_count;
  const size_t* positions;  ///< For a graph, their positions in it.
  size_t position_count;
  double start_us;
  double us;
  uint64_t bytes;
  uint64_t operations;
} kiln_launch_profile;

/// Runs one of the runtime's plans on these inputs, into outputs of its own. It blocks. `options` may be
/// NULL.
KILN_API kiln_status kiln_runtime_profile(const kiln_runtime* runtime, const kiln_plan* plan,
                                          kiln_tensor* const* inputs, size_t input_count,
                                          const kiln_profile_options* options, kiln_profile** profile);
KILN_API void kiln_profile_release(kiln_profile* profile);
KILN_API const char* kiln_profile_device(const kiln_profile* profile);
/// From the start of the first launch to the end of the last.
KILN_API double kiln_profile_us(const kiln_profile* profile);
KILN_API size_t kiln_profile_launch_count(const kiln_profile* profile);
/// NULL past the last.
KILN_API const kiln_launch_profile* kiln_profile_at(const kiln_profile* profile, size_t index);
/// A line for each launch.
KILN_API const char* kiln_profile_table(const kiln_profile* profile);
/// JSON in the Trace Event Format, which Perfetto opens.
KILN_API const char* kiln_profile_trace(const kiln_profile* profile);

// Replay: the same plans on the same tensors, many times

typedef struct kiln_replay_step {
  const kiln_plan* plan;
  kiln_tensor* const* inputs;
  size_t input_count;
  kiln_tensor* const* outputs;
  size_t output_count;
} kiln_replay_step;

/// Whether to use `cl_khr_command_buffer` where the driver has it and the queue is in order.
typedef int32_t kiln_command_buffers;
enum { KILN_COMMAND_BUFFERS_IF_FASTER = 0, KILN_COMMAND_BUFFERS_ON = 1, KILN_COMMAND_BUFFERS_OFF = 2 };

typedef struct kiln_replay_options {
  size_t struct_size;
  struct _cl_command_queue* queue;  ///< As for a plan.
  kiln_command_buffers command_buffers;
  int32_t reserved;  ///< 0. It leaves no padding for a later member to land in.
} kiln_replay_options;

/// Checks the steps and runs nothing. `options` may be NULL.
KILN_API kiln_status kiln_replay_create(const kiln_runtime* runtime, const kiln_replay_step* steps,
                                        size_t step_count, const kiln_replay_options* options,
                                        kiln_replay** replay);
/// Starts the steps after `after` and after its own last run. `done` is as for a plan.
KILN_API kiln_status kiln_replay_run(const kiln_replay* replay, kiln_event* const* after, size_t after_count,
                                     kiln_event* done);
KILN_API void kiln_replay_release(kiln_replay* replay);
KILN_API size_t kiln_replay_launch_count(const kiln_replay* replay);
KILN_API bool kiln_replay_uses_command_buffers(const kiln_replay* replay);

// Models

typedef int32_t kiln_precision;
enum { KILN_PRECISION_F32 = 0, KILN_PRECISION_F16 = 1 };

typedef struct kiln_model_options {
  size_t struct_size;
  const kiln_size* dims;  ///< Numbers to bake in for named dims.
  size_t dim_count;
  const char* data_folder;  ///< Where external data lies. NULL means beside the file.
  kiln_precision precision;
  int32_t stateful;      ///< Unless it is 0, the KV cache stays on the device, in a kiln_state.
  const uint64_t* seed;  ///< For random ops. NULL means another at every load.
} kiln_model_options;

/// One of a model's inputs or outputs.
typedef struct kiln_model_tensor {
  const char* name;
  kiln_type type;                        ///< An open extent is -1.
  const char* dim_names[KILN_MAX_RANK];  ///< The name or formula of each open extent, and else NULL.
  bool has_dims;                         ///< False if the model declares no rank.
} kiln_model_tensor;

/// An input's dense elements in host memory.
typedef struct kiln_host_input {
  kiln_type type;
  const void* data;
  size_t bytes;
} kiln_host_input;

/// From an ONNX file, or from its content. `options` may be NULL.
KILN_API kiln_status kiln_model_load(const kiln_runtime* runtime, const char* path,
                                     const kiln_model_options* options, kiln_model** model);
KILN_API kiln_status kiln_model_from_bytes(const kiln_runtime* runtime, const void* bytes, size_t size,
                                           const kiln_model_options* options, kiln_model** model);
KILN_API void kiln_model_release(kiln_model* model);
KILN_API size_t kiln_model_input_count(const kiln_model* model);
KILN_API size_t kiln_model_output_count(const kiln_model* model);
/// NULL past the last.
KILN_API const kiln_model_tensor* kiln_model_input(const kiln_model* model, size_t index);
KILN_API const kiln_model_tensor* kiln_model_output(const kiln_model* model, size_t index);
/// The graphs that it runs, and NULL past the last. There are none if they depend on the inputs.
KILN_API const kiln_descriptor* kiln_model_descriptor(const kiln_model* model, size_t index);
/// Inputs and outputs are in the model's order. It fills `outputs` with new tensors, and does not wait.
KILN_API kiln_status kiln_model_run(const kiln_model* model, kiln_tensor* const* inputs, size_t input_count,
                                    kiln_tensor** outputs, size_t output_count);
/// The same from and to host memory. It blocks.
KILN_API kiln_status kiln_model_run_host(const kiln_model* model, const kiln_host_input* inputs,
                                         size_t input_count, kiln_array** outputs, size_t output_count);
/// Times each launch of a run, and names the model's nodes that it holds. `options` may be NULL.
KILN_API kiln_status kiln_model_profile(const kiln_model* model, kiln_tensor* const* inputs,
                                        size_t input_count, const kiln_profile_options* options,
                                        kiln_profile** profile);

/// One conversation with a stateful model, with room for `capacity` tokens. Any other named dim of its KV
/// cache, such as the batch, is 1 unless `dims` has it. It may outlive the model's handle.
KILN_API kiln_status kiln_state_create(const kiln_model* model, int64_t capacity, const kiln_size* dims,
                                       size_t dim_count, kiln_state** state);
KILN_API void kiln_state_release(kiln_state* state);
/// The tokens that it holds.
KILN_API int64_t kiln_state_length(const kiln_state* state);
/// Forgets all but the first so many.
KILN_API kiln_status kiln_state_rewind(kiln_state* state, int64_t length);
/// As the model's, and each appends its tokens unless it fails.
KILN_API kiln_status kiln_state_run(kiln_state* state, kiln_tensor* const* inputs, size_t input_count,
                                    kiln_tensor** outputs, size_t output_count);
KILN_API kiln_status kiln_state_run_host(kiln_state* state, const kiln_host_input* inputs, size_t input_count,
                                         kiln_array** outputs, size_t output_count);
/// It appends nothing.
KILN_API kiln_status kiln_state_profile(const kiln_state* state, kiln_tensor* const* inputs,
                                        size_t input_count, const kiln_profile_options* options,
                                        kiln_profile** profile);

KILN_API const kiln_type* kiln_array_type(const kiln_array* array);
KILN_API const void* kiln_array_data(const kiln_array* array);
KILN_API void kiln_array_release(kiln_array* array);

#ifdef __cplusplus
}
#endif
