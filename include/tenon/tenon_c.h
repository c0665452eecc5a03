/* Tenon's C API. Each function does what the C++ member of the same name does; docs/c.md gives the rules. */
#ifndef TENON_C_H
#define TENON_C_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef int32_t tenon_status;
enum {
  TENON_OK = 0,
  TENON_INVALID_ARGUMENT = 1,
  TENON_BUFFER_TOO_SMALL = 2,
  TENON_NOT_FOUND = 3,
  TENON_NOT_SUPPORTED = 4,
  TENON_DEPENDENCY_MISSING = 5,
  TENON_NOT_READY = 6,
  TENON_RUNTIME_ERROR = 7,
  TENON_INVALID_STATE = 8,
  TENON_OUT_OF_MEMORY = 9,
  TENON_NOT_IMPLEMENTED = 10
};

/* The common types. tenon_data_type_named() gives the numbers of all. */
enum {
  TENON_FLOAT32 = 0,
  TENON_FLOAT16 = 1,
  TENON_INT8 = 2,
  TENON_INT32 = 3,
  TENON_BOOL = 4,
  TENON_UINT8 = 5,
  TENON_BFLOAT16 = 7,
  TENON_INT64 = 8,
  TENON_FLOAT64 = 100
};
enum { TENON_ON_DEVICE = 0, TENON_ON_HOST = 1 };
enum { TENON_INPUT = 1, TENON_OUTPUT = 2 };

typedef struct tenon_network tenon_network;
typedef struct tenon_timing_cache tenon_timing_cache;
typedef struct tenon_engine tenon_engine;
typedef struct tenon_context tenon_context;
typedef struct tenon_refitter tenon_refitter;
typedef struct tenon_device tenon_device;
typedef struct tenon_memory tenon_memory;
typedef struct tenon_stream tenon_stream;
typedef struct tenon_event tenon_event;
typedef struct tenon_logger tenon_logger;
typedef struct tenon_error_recorder tenon_error_recorder;
typedef struct tenon_debug_listener tenon_debug_listener;
typedef struct tenon_debug_tensor tenon_debug_tensor;
typedef struct tenon_tensors tenon_tensors;
typedef struct tenon_report tenon_report;

/* Releases any handle; null is ignored. Handles share ownership, so any order is safe. */
void tenon_release(void* handle);
/* The message of this thread's last failure, valid until its next. */
const char* tenon_last_error(void);
/* For a callback: sets the message of the failure that it is about to return, and gives `status` back. */
tenon_status tenon_set_last_error(tenon_status status, const char* message);
const char* tenon_version(void);

/* What a callback is given. `release`, if set, is called once, from any thread, when Tenon drops the
 * callback: also if the call that took it fails. */
typedef struct {
  void* data;
  void (*release)(void* data);
} tenon_user;

/* Tensors */

typedef struct {
  void* data;
  int64_t byte_size;
  int32_t location;
  /* Optional: memory that holds `data`, which Tenon then keeps for as long as it uses the buffer. */
  const tenon_memory* owner;
} tenon_buffer;

typedef struct {
  const char* name;
  int32_t data_type;
  int32_t rank;
  const int64_t* shape;
  tenon_buffer buffer;
} tenon_tensor;

tenon_status tenon_data_type_named(const char* name, int32_t* data_type);
/* The elements of a list, and all that they point to, last until it is released or added to. */
int32_t tenon_tensors_count(const tenon_tensors* list);
const tenon_tensor* tenon_tensors_items(const tenon_tensors* list);
/* Adds a copy. A tensor with no data adds only its type and shape. */
tenon_status tenon_tensors_add(tenon_tensors* list, const tenon_tensor* tensor);
/* An .npz or .safetensors file. */
tenon_status tenon_load_tensors(const char* path, tenon_tensors** tensors);
tenon_status tenon_save_tensors(const char* path, const tenon_tensor* tensors, int32_t count);
tenon_status tenon_statistics_of(const tenon_tensor* tensor, tenon_report** statistics);

/* Reports: copied values. Their strings last until the report is released. */

const char* tenon_report_json(const tenon_report* report);
/* A snapshot's one line; empty for other reports. */
const char* tenon_report_text(const tenon_report* report);
/* Belongs to `report`. Null unless that is a context's or a refitter's snapshot. */
const tenon_report* tenon_report_summary(const tenon_report* report);
/* A binding with the fields in `json`, and defaults for the others. */
tenon_status tenon_binding_create(const char* json, tenon_report** binding);
tenon_status tenon_binding_estimate_byte_size(const char* json, const int64_t* shape, int32_t rank,
                                              int64_t* bytes);

/* Logging */

typedef void (*tenon_log_function)(void* data, int32_t severity, const char* message);
tenon_status tenon_logger_create(tenon_log_function log, tenon_user user, tenon_logger** logger);
tenon_status tenon_error_recorder_create(int64_t capacity, tenon_error_recorder** recorder);
tenon_status tenon_error_recorder_clear(const tenon_error_recorder* recorder);
tenon_status tenon_error_recorder_snapshot(const tenon_error_recorder* recorder, tenon_report** snapshot);
/* `object` is an engine, a context or a refitter. Null removes what was set. */
tenon_status tenon_set_logger(void* object, const tenon_logger* logger);
tenon_status tenon_set_error_recorder(void* object, const tenon_error_recorder* recorder);

/* Devices. Wherever a stream is taken, null is the default stream. */

/* With a null `backend`, chooses as a build does. */
tenon_status tenon_device_open(const char* backend, int32_t number, tenon_device** device);
/* {"backend", "number", "name", "location", "versions"} */
tenon_status tenon_device_describe(const tenon_device* device, tenon_report** report);
tenon_status tenon_device_allocate(const tenon_device* device, int64_t bytes, tenon_memory** memory);
tenon_status tenon_device_allocate_pinned(const tenon_device* device, int64_t bytes, tenon_memory** memory);
/* Memory of the caller's, which `user.release` frees. It also shares the buffer's owner, if any. */
tenon_status tenon_memory_adopt(const tenon_buffer* buffer, tenon_user user, tenon_memory** memory);
/* All of the memory, with it as the owner. */
tenon_status tenon_memory_buffer(const tenon_memory* memory, tenon_buffer* buffer);
tenon_status tenon_device_copy(const tenon_device* device, const tenon_buffer* to, const tenon_buffer* from,
                               const tenon_stream* stream);
tenon_status tenon_device_create_stream(const tenon_device* device, tenon_stream** stream);
tenon_status tenon_stream_borrow(void* cuda_stream, tenon_stream** stream);
tenon_status tenon_stream_handle(const tenon_stream* stream, void** cuda_stream);
tenon_status tenon_device_synchronize(const tenon_device* device, const tenon_stream* stream);
tenon_status tenon_device_create_event(const tenon_device* device, bool is_timed, tenon_event** event);
tenon_status tenon_event_borrow(void* cuda_event, tenon_event** event);
tenon_status tenon_device_record(const tenon_device* device, const tenon_event* event,
                                 const tenon_stream* stream);
tenon_status tenon_device_wait(const tenon_device* device, const tenon_stream* stream,
                               const tenon_event* event);
tenon_status tenon_device_synchronize_event(const tenon_device* device, const tenon_event* event);
tenon_status tenon_device_has_fired(const tenon_device* device, const tenon_event* event, bool* has_fired);
tenon_status tenon_device_elapsed_ms(const tenon_device* device, const tenon_event* start,
                                     const tenon_event* stop, double* milliseconds);

/* Networks */

enum {
  TENON_ATTRIBUTE_NUMBERS = 0, /* One int64, float32 or float64 (rank 0), or a list of int64 or float32. */
  TENON_ATTRIBUTE_STRING = 1,  /* The buffer's bytes. */
  TENON_ATTRIBUTE_TENSOR = 2
};

typedef struct {
  int32_t kind;
  tenon_tensor value; /* Its name is the attribute's. */
} tenon_attribute;

typedef struct {
  const char* op_type;
  const char* name; /* May be null. */
  const char* const* inputs;
  const char* const* outputs;
  const tenon_attribute* attributes;
  int32_t input_count;
  int32_t output_count;
  int32_t attribute_count;
} tenon_node;

tenon_status tenon_network_create(int32_t opset, tenon_network** network);
tenon_status tenon_network_from_onnx(const char* path, tenon_network** network);
tenon_status tenon_network_from_onnx_bytes(const void* bytes, int64_t size, tenon_network** network);
/* The tensor's buffer is not read. `axis_names` is null, or has a name for each axis. */
tenon_status tenon_network_add_input(tenon_network* network, const tenon_tensor* input,
                                     const char* const* axis_names);
tenon_status tenon_network_add_weight(tenon_network* network, const tenon_tensor* values);
tenon_status tenon_network_add_node(tenon_network* network, const tenon_node* node);
tenon_status tenon_network_mark_output(tenon_network* network, const char* tensor_name);
tenon_status tenon_network_unmark_output(tenon_network* network, const char* tensor_name);
tenon_status tenon_network_save_onnx(const tenon_network* network, const char* path);
/* {"inputs", "outputs", "nodes"} */
tenon_status tenon_network_describe(const tenon_network* network, tenon_report** report);
/* With a null `backend`, the native parser answers. */
tenon_status tenon_network_unsupported_nodes(const tenon_network* network, const char* backend,
                                             tenon_report** nodes);
/* Gives null if there is no such node or output. */
tenon_status tenon_network_layer_output(const tenon_network* network, const char* layer_name,
                                        int32_t output_index, const char* backend, tenon_report** snapshot);
tenon_status tenon_network_layer_outputs(const tenon_network* network, const char* backend,
                                         tenon_report** snapshots);

/* Operators of your own */

typedef struct {
  const tenon_tensor* inputs;
  const tenon_attribute* attributes;
  int32_t input_count;
  int32_t attribute_count;
} tenon_operands;

typedef tenon_status (*tenon_operator_function)(void* data, const tenon_operands* operands,
                                                tenon_tensors* outputs);
typedef tenon_status (*tenon_kernel_function)(void* data, const tenon_operands* operands,
                                              const tenon_tensor* outputs, int32_t output_count,
                                              void* cuda_stream);

typedef struct {
  const char* domain;
  const char* op_type;
  tenon_operator_function infer; /* Its inputs have no data. Adds a type and shape for each output. */
  tenon_operator_function compute;
  tenon_kernel_function cpu_kernel;
  tenon_kernel_function cuda_kernel;
} tenon_operator;

tenon_status tenon_register_operator(const tenon_operator* definition, tenon_user user);

/* Engines. `options` is null, or a JSON object with fields of BuildOptions, LoadOptions or RuntimeConfig. */

/* Any member may be null, and so may a pointer to the whole. */
typedef struct {
  /* Any result but TENON_OK cancels. */
  tenon_status (*progress)(void* data, const char* phase, int64_t done, int64_t total);
  void* progress_data;
  const tenon_logger* logger;
  const tenon_error_recorder* error_recorder;
  const tenon_timing_cache* timing_cache;
} tenon_hooks;

/* With a null path, an empty cache. */
tenon_status tenon_timing_cache_open(const char* path, tenon_timing_cache** cache);
tenon_status tenon_timing_cache_save(const tenon_timing_cache* cache, const char* path);

tenon_status tenon_build(const tenon_network* network, const char* options, const tenon_hooks* hooks,
                         tenon_engine** engine);
tenon_status tenon_build_plan(const tenon_network* network, const char* options, const tenon_hooks* hooks,
                              const char* path);
tenon_status tenon_engine_load(const char* path, const char* options, const tenon_hooks* hooks,
                               tenon_engine** engine);
tenon_status tenon_engine_save(const tenon_engine* engine, const char* path);
/* {"name", "backend", "precision", "is_refittable", "is_plan", "metadata", "profiles", "debug_tensors",
 * "tensor_count", "device_memory_sizes" (by profile)} */
tenon_status tenon_engine_describe(const tenon_engine* engine, tenon_report** report);
tenon_status tenon_engine_layers(const tenon_engine* engine, tenon_report** layers);
tenon_status tenon_engine_set_name(tenon_engine* engine, const char* name);
tenon_status tenon_engine_device(const tenon_engine* engine, tenon_device** device);
/* The names, types and shapes of the inputs or of the outputs, with no data. */
tenon_status tenon_engine_tensors(const tenon_engine* engine, int32_t io_mode, tenon_tensors** tensors);
tenon_status tenon_engine_binding(const tenon_engine* engine, const char* name, int32_t profile,
                                  tenon_report** snapshot);
tenon_status tenon_engine_binding_at(const tenon_engine* engine, int32_t index, int32_t profile,
                                     tenon_report** snapshot);
/* Of `shapes`, only names and shapes are read. */
tenon_status tenon_engine_generate_inputs(const tenon_engine* engine, const tenon_tensor* shapes,
                                          int32_t count, int32_t profile, tenon_tensors** inputs);
tenon_status tenon_engine_create_context(const tenon_engine* engine, const char* options,
                                         tenon_context** context);
tenon_status tenon_engine_create_refitter(const tenon_engine* engine, tenon_refitter** refitter);

/* Debug listeners */

/* `tensor` has no data. It and `source` are valid only during the call. */
typedef tenon_status (*tenon_debug_function)(void* data, const tenon_tensor* tensor,
                                             const tenon_debug_tensor* source);
/* A list of one: an owned host copy. */
tenon_status tenon_debug_tensor_values(const tenon_debug_tensor* source, tenon_tensors** values);
tenon_status tenon_debug_listener_create(tenon_debug_function handler, tenon_user user,
                                         tenon_debug_listener** listener);
tenon_status tenon_debug_listener_detach(const tenon_debug_listener* listener);
tenon_status tenon_debug_listener_runtime_snapshot(const tenon_debug_listener* listener,
                                                   tenon_report** snapshot);

/* Contexts */

/* Inputs are in host memory, whatever their `location` says. Outputs come sorted by name. */
tenon_status tenon_context_run(tenon_context* context, const tenon_tensor* inputs, int32_t count,
                               tenon_tensors** outputs);
tenon_status tenon_context_bind(tenon_context* context, const tenon_tensor* tensor);
tenon_status tenon_context_unbind(tenon_context* context, const char* name);
tenon_status tenon_context_set_input_shape(tenon_context* context, const char* name, const int64_t* shape,
                                           int32_t rank);
/* Sets `rank` also when `capacity` is too small for it. */
tenon_status tenon_context_shape(const tenon_context* context, const char* name, int64_t* shape,
                                 int32_t capacity, int32_t* rank);
tenon_status tenon_context_byte_size(const tenon_context* context, const char* name, int64_t* bytes);
tenon_status tenon_context_enqueue(tenon_context* context, const tenon_stream* stream);
tenon_status tenon_context_synchronize(tenon_context* context);
tenon_status tenon_context_cancel(tenon_context* context);
/* An `axis` of -1 is the last dynamic one. */
tenon_status tenon_context_bind_cache(tenon_context* context, const char* past, const char* present,
                                      int64_t capacity, int32_t axis);
tenon_status tenon_context_reset_cache(tenon_context* context);
tenon_status tenon_context_set_profile(tenon_context* context, int32_t index);
tenon_status tenon_context_set_device_memory(tenon_context* context, const tenon_buffer* memory);
tenon_status tenon_context_allocated_bytes(const tenon_context* context, int64_t* bytes);
tenon_status tenon_context_trim(tenon_context* context);

/* Fills `buffer`. Tenon takes over the handle in its `owner`, if any. Temporary storage has rank 0. */
typedef tenon_status (*tenon_allocate_function)(void* data, const int64_t* shape, int32_t rank, int64_t bytes,
                                                tenon_buffer* buffer);
/* A null function or handle removes the one that was set. */
tenon_status tenon_context_set_output_allocator(tenon_context* context, const char* name,
                                                tenon_allocate_function allocate, tenon_user user);
tenon_status tenon_context_set_temporary_storage_allocator(tenon_context* context,
                                                           tenon_allocate_function allocate, tenon_user user);
tenon_status tenon_context_set_input_consumed_event(tenon_context* context, const tenon_event* event);
tenon_status tenon_context_set_persistent_cache_limit(tenon_context* context, int64_t bytes);

/* `layers` is a JSON array of {"name", "milliseconds"}. */
typedef tenon_status (*tenon_profile_function)(void* data, const char* layers);
tenon_status tenon_context_set_profiler(tenon_context* context, tenon_profile_function profiler,
                                        tenon_user user);
tenon_status tenon_context_set_enqueue_emits_profile(tenon_context* context, bool emits);
tenon_status tenon_context_report_to_profiler(tenon_context* context);
tenon_status tenon_context_layer_costs(const tenon_context* context, tenon_report** costs);
tenon_status tenon_context_set_nvtx_verbosity(tenon_context* context, const char* verbosity);
tenon_status tenon_context_set_debug_sync(tenon_context* context, bool is_on);
tenon_status tenon_context_set_debug_listener(tenon_context* context, const tenon_debug_listener* listener);
tenon_status tenon_context_set_tensor_debug_state(tenon_context* context, const char* name, bool is_on);
tenon_status tenon_context_set_unfused_tensors_debug_state(tenon_context* context, bool is_on);
tenon_status tenon_context_save_inputs_if_not_finite(tenon_context* context, const char* folder);
tenon_status tenon_context_set_name(tenon_context* context, const char* name);
tenon_status tenon_context_deployment_snapshot(const tenon_context* context, tenon_report** snapshot);

/* Refitters */

/* The memory is read by tenon_refitter_refit(). */
tenon_status tenon_refitter_set_weights(tenon_refitter* refitter, const tenon_tensor* values);
tenon_status tenon_refitter_set_weights_from(tenon_refitter* refitter, const tenon_network* network);
tenon_status tenon_refitter_load_weights(tenon_refitter* refitter, const char* path);
tenon_status tenon_refitter_set_dynamic_range(tenon_refitter* refitter, const char* tensor_name, float min,
                                              float max);
tenon_status tenon_refitter_refit(tenon_refitter* refitter);
/* A list of one. */
tenon_status tenon_refitter_weights(const tenon_refitter* refitter, const char* name, tenon_tensors** values);
tenon_status tenon_refitter_set_max_threads(tenon_refitter* refitter, int32_t count);
tenon_status tenon_refitter_set_weights_validation(tenon_refitter* refitter, bool is_on);
tenon_status tenon_refitter_diagnostic_snapshot(const tenon_refitter* refitter, tenon_report** snapshot);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
