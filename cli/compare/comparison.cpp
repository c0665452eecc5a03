#include "compare/comparison.h"

#include <algorithm>

#include "base/format.h"

namespace tenon::cli {

Engine Comparison::build_trial(const Network& variant, BuildOptions options) const {
  options.logger = nullptr;
  options.progress = nullptr;
  return build(variant, options, timings);
}

bool Comparison::any_departs(const NamedTensors& found, const NamedTensors& expected) const {
  return std::ranges::any_of(found, [&](const auto& output) {
    const auto reference = expected.find(output.first);
    return reference != expected.end() && departs(deviation_of(output.second, reference->second));
  });
}

NamedTensors Comparison::run(const Engine& engine, const NamedTensors& inputs,
                             const DebugListener::Handler& handler, bool hears_unfused) const {
  Context context = engine.create_context();
  context.set_profile(profile);
  if (!handler) return context.run(inputs);
  const DebugListener listener(handler);
  context.set_debug_listener(listener);
  if (hears_unfused && context.deployment_snapshot().unfused_tensors_debug_state.has_value())
    context.set_unfused_tensors_debug_state(true);
  NamedTensors outputs = context.run(inputs);
  const DebugListenerRuntimeSnapshot listened = listener.runtime_snapshot();
  if (listened.failure_count > 0)
    fail(Status::runtime_error, "a tensor could not be compared: {}", listened.to_string());
  return outputs;
}

}  // namespace tenon::cli
