[assembly: System.Runtime.CompilerServices.DisableRuntimeMarshalling]

namespace Tenon;

// The functions of tenon_c.h.
internal static unsafe partial class Native
{
    private const string Library = "tenon";
    private const StringMarshalling Utf8 = StringMarshalling.Utf8;

    [LibraryImport(Library)]
    public static partial void tenon_release(nint handle);
    [LibraryImport(Library)]
    public static partial nint tenon_last_error();
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_set_last_error(Status status, string? message);
    [LibraryImport(Library)]
    public static partial nint tenon_version();
    [LibraryImport(Library)]
    public static partial int tenon_tensors_count(Handle list);
    [LibraryImport(Library)]
    public static partial RawTensor* tenon_tensors_items(Handle list);
    [LibraryImport(Library)]
    public static partial Status tenon_tensors_add(nint list, in RawTensor tensor);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_load_tensors(string? path, out Handle tensors);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_save_tensors(string? path, RawTensor[] tensors, int count);
    [LibraryImport(Library)]
    public static partial Status tenon_statistics_of(in RawTensor tensor, out Handle statistics);
    [LibraryImport(Library)]
    public static partial nint tenon_report_json(nint report);
    [LibraryImport(Library)]
    public static partial nint tenon_report_text(nint report);
    [LibraryImport(Library)]
    public static partial nint tenon_report_summary(nint report);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_binding_create(string? json, out Handle binding);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_binding_estimate_byte_size(
        string? json, ReadOnlySpan<long> shape, int rank, out long bytes);
    [LibraryImport(Library)]
    public static partial Status tenon_logger_create(void* log, RawUser user, out Handle logger);
    [LibraryImport(Library)]
    public static partial Status tenon_error_recorder_create(long capacity, out Handle recorder);
    [LibraryImport(Library)]
    public static partial Status tenon_error_recorder_clear(Handle recorder);
    [LibraryImport(Library)]
    public static partial Status tenon_error_recorder_snapshot(Handle recorder, out Handle snapshot);
    [LibraryImport(Library)]
    public static partial Status tenon_set_logger(Handle target, Handle logger);
    [LibraryImport(Library)]
    public static partial Status tenon_set_error_recorder(Handle target, Handle recorder);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_device_open(string? backend, int number, out Handle device);
    [LibraryImport(Library)]
    public static partial Status tenon_device_describe(Handle device, out Handle report);
    [LibraryImport(Library)]
    public static partial Status tenon_device_allocate(Handle device, long bytes, out Handle memory);
    [LibraryImport(Library)]
    public static partial Status tenon_device_allocate_pinned(Handle device, long bytes, out Handle memory);
    [LibraryImport(Library)]
    public static partial Status tenon_memory_adopt(in RawBuffer buffer, RawUser user, out Handle memory);
    [LibraryImport(Library)]
    public static partial Status tenon_memory_buffer(Handle memory, out RawBuffer buffer);
    [LibraryImport(Library)]
    public static partial Status tenon_device_copy(Handle device, in RawBuffer to, in RawBuffer source, Handle stream);
    [LibraryImport(Library)]
    public static partial Status tenon_device_create_stream(Handle device, out Handle stream);
    [LibraryImport(Library)]
    public static partial Status tenon_stream_borrow(nint cudaStream, out Handle stream);
    [LibraryImport(Library)]
    public static partial Status tenon_stream_handle(Handle stream, out nint cudaStream);
    [LibraryImport(Library)]
    public static partial Status tenon_device_synchronize(Handle device, Handle stream);
    [LibraryImport(Library)]
    public static partial Status tenon_device_create_event(
        Handle device, [MarshalAs(UnmanagedType.U1)] bool isTimed, out Handle point);
    [LibraryImport(Library)]
    public static partial Status tenon_event_borrow(nint cudaEvent, out Handle point);
    [LibraryImport(Library)]
    public static partial Status tenon_device_record(Handle device, Handle point, Handle stream);
    [LibraryImport(Library)]
    public static partial Status tenon_device_wait(Handle device, Handle stream, Handle point);
    [LibraryImport(Library)]
    public static partial Status tenon_device_synchronize_event(Handle device, Handle point);
    [LibraryImport(Library)]
    public static partial Status tenon_device_has_fired(
        Handle device, Handle point, [MarshalAs(UnmanagedType.U1)] out bool hasFired);
    [LibraryImport(Library)]
    public static partial Status tenon_device_elapsed_ms(
        Handle device, Handle start, Handle stop, out double milliseconds);
    [LibraryImport(Library)]
    public static partial Status tenon_network_create(int opset, out Handle network);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_network_from_onnx(string? path, out Handle network);
    [LibraryImport(Library)]
    public static partial Status tenon_network_from_onnx_bytes(void* bytes, long size, out Handle network);
    [LibraryImport(Library)]
    public static partial Status tenon_network_add_input(Handle network, in RawTensor input, nint* axisNames);
    [LibraryImport(Library)]
    public static partial Status tenon_network_add_weight(Handle network, in RawTensor values);
    [LibraryImport(Library)]
    public static partial Status tenon_network_add_node(Handle network, in RawNode node);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_network_mark_output(Handle network, string? tensorName);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_network_unmark_output(Handle network, string? tensorName);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_network_save_onnx(Handle network, string? path);
    [LibraryImport(Library)]
    public static partial Status tenon_network_describe(Handle network, out Handle report);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_network_unsupported_nodes(Handle network, string? backend, out Handle nodes);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_network_layer_output(
        Handle network, string? layerName, int outputIndex, string? backend, out Handle snapshot);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_network_layer_outputs(Handle network, string? backend, out Handle snapshots);
    [LibraryImport(Library)]
    public static partial Status tenon_register_operator(in RawOperator definition, RawUser user);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_timing_cache_open(string? path, out Handle cache);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_timing_cache_save(Handle cache, string? path);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_build(Handle network, string? options, in RawHooks hooks, out Handle engine);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_build_plan(Handle network, string? options, in RawHooks hooks, string? path);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_engine_load(string? path, string? options, in RawHooks hooks, out Handle engine);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_engine_save(Handle engine, string? path);
    [LibraryImport(Library)]
    public static partial Status tenon_engine_describe(Handle engine, out Handle report);
    [LibraryImport(Library)]
    public static partial Status tenon_engine_layers(Handle engine, out Handle layers);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_engine_set_name(Handle engine, string? name);
    [LibraryImport(Library)]
    public static partial Status tenon_engine_device(Handle engine, out Handle device);
    [LibraryImport(Library)]
    public static partial Status tenon_engine_tensors(Handle engine, int ioMode, out Handle tensors);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_engine_binding(Handle engine, string? name, int profile, out Handle snapshot);
    [LibraryImport(Library)]
    public static partial Status tenon_engine_binding_at(Handle engine, int index, int profile, out Handle snapshot);
    [LibraryImport(Library)]
    public static partial Status tenon_engine_generate_inputs(
        Handle engine, RawTensor[] shapes, int count, int profile, out Handle inputs);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_engine_create_context(Handle engine, string? options, out Handle context);
    [LibraryImport(Library)]
    public static partial Status tenon_engine_create_refitter(Handle engine, out Handle refitter);
    [LibraryImport(Library)]
    public static partial Status tenon_debug_tensor_values(nint source, out Handle values);
    [LibraryImport(Library)]
    public static partial Status tenon_debug_listener_create(void* handler, RawUser user, out Handle listener);
    [LibraryImport(Library)]
    public static partial Status tenon_debug_listener_detach(Handle listener);
    [LibraryImport(Library)]
    public static partial Status tenon_debug_listener_runtime_snapshot(Handle listener, out Handle snapshot);
    [LibraryImport(Library)]
    public static partial Status tenon_context_run(Handle context, RawTensor[] inputs, int count, out Handle outputs);
    [LibraryImport(Library)]
    public static partial Status tenon_context_bind(Handle context, in RawTensor tensor);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_context_unbind(Handle context, string? name);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_context_set_input_shape(
        Handle context, string? name, ReadOnlySpan<long> shape, int rank);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_context_shape(
        Handle context, string? name, Span<long> shape, int capacity, out int rank);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_context_byte_size(Handle context, string? name, out long bytes);
    [LibraryImport(Library)]
    public static partial Status tenon_context_enqueue(Handle context, Handle stream);
    [LibraryImport(Library)]
    public static partial Status tenon_context_synchronize(Handle context);
    [LibraryImport(Library)]
    public static partial Status tenon_context_cancel(Handle context);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_context_bind_cache(
        Handle context, string? past, string? present, long capacity, int axis);
    [LibraryImport(Library)]
    public static partial Status tenon_context_reset_cache(Handle context);
    [LibraryImport(Library)]
    public static partial Status tenon_context_set_profile(Handle context, int index);
    [LibraryImport(Library)]
    public static partial Status tenon_context_set_device_memory(Handle context, in RawBuffer memory);
    [LibraryImport(Library)]
    public static partial Status tenon_context_allocated_bytes(Handle context, out long bytes);
    [LibraryImport(Library)]
    public static partial Status tenon_context_trim(Handle context);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_context_set_output_allocator(
        Handle context, string? name, void* allocate, RawUser user);
    [LibraryImport(Library)]
    public static partial Status tenon_context_set_temporary_storage_allocator(
        Handle context, void* allocate, RawUser user);
    [LibraryImport(Library)]
    public static partial Status tenon_context_set_input_consumed_event(Handle context, Handle point);
    [LibraryImport(Library)]
    public static partial Status tenon_context_set_persistent_cache_limit(Handle context, long bytes);
    [LibraryImport(Library)]
    public static partial Status tenon_context_set_profiler(Handle context, void* profiler, RawUser user);
    [LibraryImport(Library)]
    public static partial Status tenon_context_set_enqueue_emits_profile(
        Handle context, [MarshalAs(UnmanagedType.U1)] bool emits);
    [LibraryImport(Library)]
    public static partial Status tenon_context_report_to_profiler(Handle context);
    [LibraryImport(Library)]
    public static partial Status tenon_context_layer_costs(Handle context, out Handle costs);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_context_set_nvtx_verbosity(Handle context, string? verbosity);
    [LibraryImport(Library)]
    public static partial Status tenon_context_set_debug_sync(Handle context, [MarshalAs(UnmanagedType.U1)] bool isOn);
    [LibraryImport(Library)]
    public static partial Status tenon_context_set_debug_listener(Handle context, Handle listener);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_context_set_tensor_debug_state(
        Handle context, string? name, [MarshalAs(UnmanagedType.U1)] bool isOn);
    [LibraryImport(Library)]
    public static partial Status tenon_context_set_unfused_tensors_debug_state(
        Handle context, [MarshalAs(UnmanagedType.U1)] bool isOn);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_context_save_inputs_if_not_finite(Handle context, string? folder);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_context_set_name(Handle context, string? name);
    [LibraryImport(Library)]
    public static partial Status tenon_context_deployment_snapshot(Handle context, out Handle snapshot);
    [LibraryImport(Library)]
    public static partial Status tenon_refitter_set_weights(Handle refitter, in RawTensor values);
    [LibraryImport(Library)]
    public static partial Status tenon_refitter_set_weights_from(Handle refitter, Handle network);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_refitter_load_weights(Handle refitter, string? path);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_refitter_set_dynamic_range(
        Handle refitter, string? tensorName, float min, float max);
    [LibraryImport(Library)]
    public static partial Status tenon_refitter_refit(Handle refitter);
    [LibraryImport(Library, StringMarshalling = Utf8)]
    public static partial Status tenon_refitter_weights(Handle refitter, string? name, out Handle values);
    [LibraryImport(Library)]
    public static partial Status tenon_refitter_set_max_threads(Handle refitter, int count);
    [LibraryImport(Library)]
    public static partial Status tenon_refitter_set_weights_validation(
        Handle refitter, [MarshalAs(UnmanagedType.U1)] bool isOn);
    [LibraryImport(Library)]
    public static partial Status tenon_refitter_diagnostic_snapshot(Handle refitter, out Handle snapshot);
}
