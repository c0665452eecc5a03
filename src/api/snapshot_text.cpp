#include <algorithm>

#include "base/format.h"
#include "tenon/fields.h"

namespace tenon {
namespace {

/// Names come from the model, and must neither break the line nor drive a terminal.
std::string one_line(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' ' || letter == 0x7F; }, '?');
  return text;
}

std::string_view when(bool condition, std::string_view text) { return condition ? text : ""; }

}  // namespace

std::string EngineTensorBinding::to_string() const {
  std::string text =
      tenon::format("{} {} '{}': {} {} {}, {} memory{}", io_mode, index, name, data_type, engine_shape,
                    format, location, when(is_shape_inference_io, ", values set a shape"));
  if (profile_min_shape && profile_opt_shape && profile_max_shape && profile_min_shape != profile_max_shape) {
    text += tenon::format(", profile {}: min {} opt {} max {}", profile_index, *profile_min_shape,
                          *profile_opt_shape, *profile_max_shape);
  }
  return one_line(text);
}

std::string ExecutionContextDeploymentSummary::to_string() const {
  return one_line(
      format("'{}' of engine '{}': profile {} of {}, {} I/O tensors, {} layers, {} bytes of activations "
             "({}){}{}{}, {}",
             context_name, engine_name, optimization_profile_index, engine_optimization_profile_count,
             engine_io_tensor_count, engine_layer_count,
             device_memory_size_in_bytes ? std::to_string(*device_memory_size_in_bytes) : "unknown",
             runtime_config_allocation_strategy, when(has_profiler, ", profiler"),
             when(has_debug_listener, ", debug listener"), when(debug_sync, ", debug sync"),
             is_ready_for_enqueue ? "ready" : format("not ready ({} blockers)", blocker_count)));
}

std::string ExecutionContextDeploymentSnapshot::to_string() const {
  return to_summary().to_string() + (blockers.empty() ? "" : one_line(": " + join(blockers, "; ")));
}

std::string DebugListenerRuntimeSnapshot::to_string() const {
  std::string text = format("debug listener {}: {}, {} calls, {} failed, {} in flight, {}", owner_id,
                            is_attached ? "attached" : "detached", invocation_count, failure_count,
                            in_flight_callback_count, runtime_evidence_kind());
  if (tensor_name && data_type && shape_dimensions)
    text += format(", last '{}' {} {}", *tensor_name, *data_type, *shape_dimensions);
  return one_line(diagnostic.empty() ? text : text + ": " + diagnostic);
}

std::string RefitterDiagnosticSummary::to_string() const {
  return format("refitter ({}): {} weights, {} missing, {} dynamic ranges, {} threads{}, {} recorded errors",
                line, all_named_weight_count, missing_named_weight_count, dynamic_range_tensor_count,
                max_threads, when(weights_validation.value_or(false), ", validating"), error_count);
}

std::string RefitterDiagnosticSnapshot::to_string() const {
  return to_summary().to_string() + (diagnostics.empty() ? "" : one_line(": " + join(diagnostics, "; ")));
}

bool OnnxLayerOutputTensorMetadata::has_dynamic_dimension() const {
  return !shape || std::ranges::any_of(*shape, [](int64_t extent) { return extent < 0; });
}

std::string OnnxLayerOutputTensorMetadata::to_string() const {
  return one_line(format("'{}' output {} '{}': {} {}{}{}", layer_name, output_index, tensor_name,
                         data_type ? tenon::to_string(*data_type) : "unknown type",
                         shape ? tenon::to_string(*shape) : "of unknown rank",
                         when(is_shape_tensor, ", shape tensor"),
                         when(is_network_output, ", network output")));
}

}  // namespace tenon
