#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tenon/enums.h"
#include "tenon/error.h"
#include "tenon/tensor.h"

namespace tenon {

struct TensorState {
  int index = 0;
  std::string name;
  DataType data_type = DataType::float32;
  IoMode io_mode = IoMode::none;
  Dims engine_shape;
  Dims context_shape;  ///< -1 where not yet known.
  /// In vector elements. Empty until the shape is known.
  std::optional<Dims> context_strides;
  bool is_address_bound = false;
  /// Empty for inputs, and until the size is known.
  std::optional<int64_t> max_output_size_in_bytes;
};

struct OutputRuntimeDiagnostic {
  std::string output_tensor_name;
  bool has_output_allocator = false;
  bool is_output_tensor_address_set = false;
  uint64_t output_tensor_address_value = 0;
  bool has_error_recorder = false;
  Status last_status = Status::ok;  ///< Of the last bind or enqueue that concerned this output.
  std::vector<std::string> diagnostics;
};

/// The scalars that a context's snapshot and its summary share.
struct ExecutionContextSettings {
  std::string context_name;
  std::string engine_name;
  int engine_io_tensor_count = 0;
  int engine_layer_count = 0;
  int engine_optimization_profile_count = 0;
  int optimization_profile_index = 0;
  bool all_input_dimensions_specified = false;
  bool all_input_shapes_specified = false;
  /// Empty while it depends on shapes that are not set.
  std::optional<int64_t> device_memory_size_in_bytes;
  bool has_runtime_config = false;
  AllocationStrategy runtime_config_allocation_strategy = AllocationStrategy::static_;
  bool has_temporary_storage_allocator = false;
  int64_t persistent_cache_limit_in_bytes = 0;
  bool is_input_consumed_event_set = false;
  bool has_profiler = false;
  bool enqueue_emits_profile = true;
  Verbosity nvtx_verbosity = Verbosity::layer_names_only;
  bool debug_sync = false;
  bool has_debug_listener = false;
  /// Empty on a back end that lacks the mode.
  std::optional<bool> unfused_tensors_debug_state = false;
  bool is_ready_for_enqueue = false;
};

struct TENON_API ExecutionContextDeploymentSummary : ExecutionContextSettings {
  int64_t tensor_state_count = 0;
  int64_t runtime_diagnostic_count = 0;
  int64_t diagnostic_count = 0;
  int64_t blocker_count = 0;

  std::string to_string() const;
  std::string to_json() const;
};

struct TENON_API ExecutionContextDeploymentSnapshot : ExecutionContextSettings {
  uint64_t input_consumed_event_address_value = 0;
  std::vector<TensorState> tensor_states;
  std::vector<OutputRuntimeDiagnostic> runtime_diagnostics;
  std::vector<std::string> diagnostics;
  /// Every reason why an enqueue would be refused.
  std::vector<std::string> blockers;
  /// The most activation bytes that are alive at once, below which no memory plan can go.
  std::optional<int64_t> peak_live_memory_in_bytes;

  ExecutionContextDeploymentSummary to_summary() const;
  std::string to_string() const;
  std::string to_json() const;
};

}  // namespace tenon
