#include "api/context_state.h"
#include "api/formats.h"

namespace tenon {

ExecutionContextDeploymentSummary ExecutionContextDeploymentSnapshot::to_summary() const {
  return {static_cast<const ExecutionContextSettings&>(*this), std::ssize(tensor_states),
          std::ssize(runtime_diagnostics), std::ssize(diagnostics), std::ssize(blockers)};
}

namespace api {

ExecutionContextDeploymentSnapshot ContextState::snapshot() {
  ExecutionContextDeploymentSnapshot taken{
      ExecutionContextSettings{
          .context_name = options.name,
          .engine_name = engine->name(),
          .engine_io_tensor_count = static_cast<int>(slots_.size()),
          .engine_layer_count = static_cast<int>(engine->layers.size()),
          .engine_optimization_profile_count = static_cast<int>(engine->options.profiles.size()),
          .optimization_profile_index = profile_,
          .all_input_dimensions_specified = true,
          .all_input_shapes_specified = true,
          .has_runtime_config = config_.has_value(),
          .runtime_config_allocation_strategy = config_.value_or(RuntimeConfig()).allocation_strategy,
          .has_temporary_storage_allocator = static_cast<bool>(options.temporary_allocator),
          .persistent_cache_limit_in_bytes = options.persistent_cache_bytes,
          .is_input_consumed_event_set = options.input_consumed.handle() != nullptr,
          .has_profiler = static_cast<bool>(options.profiler),
          .enqueue_emits_profile = options.enqueue_emits_profile,
          .nvtx_verbosity = options.nvtx,
          .debug_sync = options.debug_sync,
          .has_debug_listener = has_listener(),
          .unfused_tensors_debug_state = options.listens_to_unfused},
      reinterpret_cast<uintptr_t>(options.input_consumed.handle())};

  if (const std::optional<std::string> reason =
          engine->compiled->why_not(backend::Feature::unfused_tensors)) {
    taken.unfused_tensors_debug_state.reset();
    taken.diagnostics.push_back("unfused_tensors_debug_state: " + *reason);
  }

  if (is_enqueuing) {
    taken.blockers.emplace_back(kBusyContext);
  } else {
    for (const Error& blocker : find_blockers()) taken.blockers.emplace_back(blocker.what());
  }
  taken.is_ready_for_enqueue = taken.blockers.empty();

  // Finding the blockers has resolved the shapes, if they can be.
  const backend::Resolution* resolution = inputs_ == resolved_inputs_ ? resolution_ : nullptr;
  taken.tensor_states.reserve(slots_.size());
  for (size_t index = 0; index < slots_.size(); ++index) {
    const EngineTensorBinding& binding = port(index).binding;
    const Slot& slot = slots_[index];
    const Dims& shape = is_input(index)         ? inputs_[index].dims
                        : has_results_          ? slot.produced_shape
                        : resolution != nullptr ? resolution->output_shapes[index - engine->input_count]
                                                : binding.engine_shape;
    TensorState& state = taken.tensor_states.emplace_back(TensorState{binding.index,
                                                                      binding.name,
                                                                      binding.data_type,
                                                                      binding.io_mode,
                                                                      binding.engine_shape,
                                                                      shape,
                                                                      {},
                                                                      slot.is_bound || slot.is_cached});
    if (is_known(shape)) {
      state.context_strides = strides_of(binding, shape);
    } else {
      taken.diagnostics.push_back(port(index).subject +
                                  " has no strides or size yet: its shape is not known");
    }
    if (is_input(index)) {
      taken.all_input_dimensions_specified &= slot.has_shape;
      taken.all_input_shapes_specified &= !binding.is_shape_inference_io || slot.is_bound || has_results_;
      continue;
    }
    OutputRuntimeDiagnostic& output = taken.runtime_diagnostics.emplace_back(
        OutputRuntimeDiagnostic{binding.name, static_cast<bool>(slot.allocator), slot.is_bound,
                                reinterpret_cast<uintptr_t>(slot.buffer.data),
                                options.reporter.recorder.has_value(), slot.last_status});
    try {
      if (is_known(shape)) state.max_output_size_in_bytes = binding.estimate_byte_size(shape);
    } catch (const Error& error) {
      output.diagnostics.emplace_back(error.what());
    }
    if (resolution != nullptr && !is_known(resolution->output_shapes[index - engine->input_count])) {
      output.diagnostics.emplace_back("its size follows the data, so it is known only after an enqueue");
    }
  }

  taken.device_memory_size_in_bytes =
      resolution != nullptr ? resolution->memory_bytes : engine->profile_memory[profile_];
  if (!taken.device_memory_size_in_bytes) {
    taken.diagnostics.emplace_back(
        "device_memory_size_in_bytes: it depends on input shapes that are not set");
  }
  if (resolution != nullptr) taken.peak_live_memory_in_bytes = resolution->live_bytes;
  if (!taken.peak_live_memory_in_bytes)
    taken.diagnostics.emplace_back("peak_live_memory_in_bytes: it is not known for these shapes");
  return taken;
}

}  // namespace api
}  // namespace tenon
