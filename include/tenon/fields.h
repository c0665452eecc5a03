#pragma once

#include "tenon/engine.h"

// The one list of each snapshot's fields, derived ones and constants included, from which JSON and language
// bindings are made. for_each_field(value, visit) calls visit(name, field) for each, in the documented order.
namespace tenon {

#define TENON_FIELD(name) visit(#name, value.name)
#define TENON_DERIVED(name) visit(#name, value.name())

void for_each_field(const EngineTensorBinding& value, auto&& visit) {
  TENON_FIELD(index);
  TENON_FIELD(name);
  TENON_FIELD(data_type);
  TENON_FIELD(io_mode);
  TENON_FIELD(engine_shape);
  TENON_FIELD(location);
  TENON_FIELD(is_shape_inference_io);
  TENON_FIELD(bytes_per_component);
  TENON_FIELD(components_per_element);
  TENON_FIELD(format);
  TENON_FIELD(format_description);
  TENON_FIELD(vectorized_dimension);
  TENON_FIELD(profile_index);
  TENON_FIELD(profile_min_shape);
  TENON_FIELD(profile_opt_shape);
  TENON_FIELD(profile_max_shape);
  TENON_FIELD(diagnostics);
  TENON_DERIVED(effective_bytes_per_component);
  TENON_DERIVED(effective_components_per_element);
  TENON_DERIVED(uses_data_type_size_fallback);
}

void for_each_field(const TensorState& value, auto&& visit) {
  TENON_FIELD(index);
  TENON_FIELD(name);
  TENON_FIELD(data_type);
  TENON_FIELD(io_mode);
  TENON_FIELD(engine_shape);
  TENON_FIELD(context_shape);
  TENON_FIELD(context_strides);
  TENON_FIELD(is_address_bound);
  TENON_FIELD(max_output_size_in_bytes);
}

void for_each_field(const OutputRuntimeDiagnostic& value, auto&& visit) {
  TENON_FIELD(output_tensor_name);
  TENON_FIELD(has_output_allocator);
  TENON_FIELD(is_output_tensor_address_set);
  TENON_FIELD(output_tensor_address_value);
  TENON_FIELD(has_error_recorder);
  TENON_FIELD(last_status);
  TENON_FIELD(diagnostics);
}

void for_each_field(const ExecutionContextSettings& value, auto&& visit) {
  TENON_FIELD(context_name);
  TENON_FIELD(engine_name);
  TENON_FIELD(engine_io_tensor_count);
  TENON_FIELD(engine_layer_count);
  TENON_FIELD(engine_optimization_profile_count);
  TENON_FIELD(optimization_profile_index);
  TENON_FIELD(all_input_dimensions_specified);
  TENON_FIELD(all_input_shapes_specified);
  TENON_FIELD(device_memory_size_in_bytes);
  TENON_FIELD(has_runtime_config);
  TENON_FIELD(runtime_config_allocation_strategy);
  TENON_FIELD(has_temporary_storage_allocator);
  TENON_FIELD(persistent_cache_limit_in_bytes);
  TENON_FIELD(is_input_consumed_event_set);
  TENON_FIELD(has_profiler);
  TENON_FIELD(enqueue_emits_profile);
  TENON_FIELD(nvtx_verbosity);
  TENON_FIELD(debug_sync);
  TENON_FIELD(has_debug_listener);
  TENON_FIELD(unfused_tensors_debug_state);
  TENON_FIELD(is_ready_for_enqueue);
}

void for_each_field(const ExecutionContextDeploymentSnapshot& value, auto&& visit) {
  for_each_field(static_cast<const ExecutionContextSettings&>(value), visit);
  TENON_FIELD(input_consumed_event_address_value);
  TENON_FIELD(tensor_states);
  TENON_FIELD(runtime_diagnostics);
  TENON_FIELD(diagnostics);
  TENON_FIELD(blockers);
  TENON_FIELD(peak_live_memory_in_bytes);
}

void for_each_field(const ExecutionContextDeploymentSummary& value, auto&& visit) {
  for_each_field(static_cast<const ExecutionContextSettings&>(value), visit);
  TENON_FIELD(tensor_state_count);
  TENON_FIELD(runtime_diagnostic_count);
  TENON_FIELD(diagnostic_count);
  TENON_FIELD(blocker_count);
}

void for_each_field(const DebugListenerRuntimeSnapshot& value, auto&& visit) {
  TENON_FIELD(line);
  TENON_FIELD(owner_id);
  TENON_FIELD(is_attached);
  TENON_FIELD(attach_count);
  TENON_FIELD(detach_count);
  TENON_FIELD(invocation_count);
  TENON_FIELD(failure_count);
  TENON_FIELD(in_flight_callback_count);
  TENON_FIELD(max_in_flight_callback_count);
  TENON_FIELD(last_callback_succeeded);
  TENON_FIELD(last_status);
  TENON_FIELD(diagnostic);
  TENON_FIELD(tensor_name);
  TENON_FIELD(data_type);
  TENON_FIELD(location);
  TENON_FIELD(shape_dimensions);
  TENON_DERIVED(real_callback_runtime);
  TENON_DERIVED(is_real_callback_runtime_proof);
  TENON_DERIVED(runtime_evidence_kind);
  TENON_FIELD(borrowed_pointer_exposed);
}

void for_each_field(const ErrorRecord& value, auto&& visit) {
  TENON_FIELD(code);
  TENON_FIELD(description);
}

void for_each_field(const ErrorRecorderSnapshot& value, auto&& visit) {
  TENON_FIELD(has_recorder);
  TENON_FIELD(error_count);
  TENON_FIELD(has_overflowed);
  TENON_FIELD(records);
}

void for_each_field(const RefitterSettings& value, auto&& visit) {
  TENON_FIELD(line);
  TENON_FIELD(max_threads);
  TENON_FIELD(weights_validation);
  TENON_FIELD(has_logger);
  TENON_FIELD(has_error_recorder);
}

void for_each_field(const RefitterDiagnosticSnapshot& value, auto&& visit) {
  for_each_field(static_cast<const RefitterSettings&>(value), visit);
  TENON_FIELD(error_recorder);
  TENON_FIELD(all_named_weights);
  TENON_DERIVED(all_named_weight_count);
  TENON_FIELD(missing_named_weights);
  TENON_DERIVED(missing_named_weight_count);
  TENON_FIELD(dynamic_range_tensor_names);
  TENON_DERIVED(dynamic_range_tensor_count);
  TENON_FIELD(diagnostics);
}

void for_each_field(const RefitterDiagnosticSummary& value, auto&& visit) {
  for_each_field(static_cast<const RefitterSettings&>(value), visit);
  TENON_FIELD(error_count);
  TENON_FIELD(all_named_weight_count);
  TENON_FIELD(missing_named_weight_count);
  TENON_FIELD(dynamic_range_tensor_count);
  TENON_FIELD(diagnostic_count);
}

void for_each_field(const OnnxLayerOutputTensorMetadata& value, auto&& visit) {
  TENON_FIELD(line);
  TENON_FIELD(layer_name);
  TENON_FIELD(output_index);
  TENON_FIELD(tensor_name);
  TENON_FIELD(data_type);
  TENON_FIELD(shape);
  TENON_DERIVED(has_dynamic_dimension);
  TENON_FIELD(location);
  TENON_FIELD(allowed_formats);
  TENON_FIELD(is_shape_tensor);
  TENON_FIELD(is_execution_tensor);
  TENON_FIELD(is_network_input);
  TENON_FIELD(is_network_output);
  TENON_FIELD(diagnostics);
  TENON_FIELD(evidence_kind);
  TENON_FIELD(pointer_free_copied_metadata);
  TENON_FIELD(retains_native_tensor);
  TENON_FIELD(is_runtime_execution_proof);
  TENON_FIELD(can_promote_release_proof);
  TENON_FIELD(can_delete_deferred_record);
}

void for_each_field(const LayerInfo& value, auto&& visit) {
  TENON_FIELD(name);
  TENON_FIELD(kind);
  TENON_FIELD(tactic);
  TENON_FIELD(data_type);
  TENON_FIELD(shape);
  TENON_FIELD(onnx_nodes);
  TENON_FIELD(outputs);
  TENON_FIELD(notes);
}

void for_each_field(const LayerTime& value, auto&& visit) {
  TENON_FIELD(name);
  TENON_FIELD(milliseconds);
}

void for_each_field(const LayerCost& value, auto&& visit) {
  TENON_FIELD(sources);
  TENON_FIELD(product_operations);
  TENON_FIELD(moved_bytes);
  TENON_FIELD(live_bytes);
}

void for_each_field(const TensorStatistics& value, auto&& visit) {
  TENON_FIELD(min);
  TENON_FIELD(max);
  TENON_FIELD(mean);
  TENON_FIELD(nan_count);
  TENON_FIELD(infinity_count);
}

void for_each_field(const UnsupportedNode& value, auto&& visit) {
  TENON_FIELD(name);
  TENON_FIELD(op_type);
  TENON_FIELD(reason);
}

void for_each_field(const NodeInfo& value, auto&& visit) {
  TENON_FIELD(name);
  TENON_FIELD(op_type);
  TENON_FIELD(inputs);
  TENON_FIELD(outputs);
  TENON_FIELD(inner_nodes);
}

void for_each_field(const TensorInfo& value, auto&& visit) {
  TENON_FIELD(name);
  TENON_FIELD(type);
  TENON_FIELD(shape);
}

// Options, without their callbacks.

void for_each_field(const ShapeRange& value, auto&& visit) {
  TENON_FIELD(min);
  TENON_FIELD(opt);
  TENON_FIELD(max);
}

void for_each_field(const Profile& value, auto&& visit) {
  TENON_FIELD(shapes);
  TENON_FIELD(values);
}

void for_each_field(const IoFormat& value, auto&& visit) {
  TENON_FIELD(type);
  TENON_FIELD(format);
}

void for_each_field(const BuildOptions& value, auto&& visit) {
  TENON_FIELD(backend);
  TENON_FIELD(device);
  TENON_FIELD(precision);
  TENON_FIELD(profiles);
  TENON_FIELD(pin_fp32);
  TENON_FIELD(threads);
  TENON_FIELD(refittable);
  TENON_FIELD(strip_weights);
  TENON_FIELD(mark_debug);
  TENON_FIELD(io_formats);
  TENON_FIELD(name);
  TENON_FIELD(metadata);
  TENON_FIELD(plugins);
  TENON_FIELD(tensorrt_timing_cache);
}

void for_each_field(const LoadOptions& value, auto&& visit) {
  TENON_FIELD(backend);
  TENON_FIELD(device);
  TENON_FIELD(threads);
  TENON_FIELD(plugins);
  TENON_FIELD(debug_tensors);
}

void for_each_field(const RuntimeConfig& value, auto&& visit) {
  TENON_FIELD(allocation_strategy);
  TENON_FIELD(memory_limit);
}

#undef TENON_FIELD
#undef TENON_DERIVED

}  // namespace tenon
