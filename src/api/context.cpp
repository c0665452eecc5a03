#include "tenon/context.h"

#include "api/context_state.h"

namespace tenon {
namespace {

using api::ContextState;

/// Runs a call that is also allowed inside the context's own callbacks. Takes its own share of the state,
/// since a callback may drop the last handle.
template <class Call>
auto locked(std::shared_ptr<ContextState> state, Call call) {  // NOLINT(performance-unnecessary-value-param)
  if (!state) fail(Status::invalid_state, "the context has been moved from");
  const std::lock_guard lock(state->mutex);
  return state->options.reporter.guard([&] { return call(*state); });
}

/// Runs a call that would disturb an enqueue in progress.
template <class Call>
auto between_enqueues(const std::shared_ptr<ContextState>& state, Call call) {
  return locked(state, [&](ContextState& context) {
    if (context.is_enqueuing) throw Error(Status::invalid_state, api::kBusyContext);
    return call(context);
  });
}

template <class T>
void set(const std::shared_ptr<ContextState>& state, T api::ContextOptions::*option, T value) {
  between_enqueues(state, [&](ContextState& context) { context.options.*option = std::move(value); });
}

void set_feature(const std::shared_ptr<ContextState>& state, bool api::ContextOptions::*option, bool is_on,
                 backend::Feature feature) {
  between_enqueues(state, [&](ContextState& context) {
    if (is_on) context.engine->expect(feature);
    context.options.*option = is_on;
  });
}

/// Runs a call on the tensor with this name.
template <class Call>
void on_tensor(const std::shared_ptr<ContextState>& state, std::string_view name, Call call) {
  between_enqueues(state, [&](ContextState& context) { call(context, context.engine->index_of(name)); });
}

}  // namespace

NamedTensors Context::run(const NamedTensors& inputs) {
  return between_enqueues(state_, [&](ContextState& context) { return context.run(inputs); });
}

void Context::bind(std::string_view name, const TensorView& view) {
  on_tensor(state_, name, [&](ContextState& context, size_t index) {
    context.bind(index, view.type, view.shape, view.buffer);
  });
}

void Context::bind(std::string_view name, const Tensor& tensor) {
  on_tensor(state_, name, [&](ContextState& context, size_t index) {
    const api::IoPort& port = context.engine->ports[index];
    if (port.binding.format != TensorFormat::linear) {
      context.unbind(index);
      fail(Status::invalid_argument,
           "{} has format {}, but a Tensor is row-major; bind a view from EngineTensorBinding::pack()",
           port.subject, port.binding.format);
    }
    context.bind(index, tensor.type(), tensor.shape(), buffer_of(tensor));
  });
}

void Context::unbind(std::string_view name) {
  on_tensor(state_, name, [](ContextState& context, size_t index) { context.unbind(index); });
}

void Context::set_input_shape(std::string_view name, const Dims& shape) {
  on_tensor(state_, name,
            [&](ContextState& context, size_t index) { context.set_input_shape(index, shape); });
}

Dims Context::shape(std::string_view name) const {
  return locked(state_, [&](ContextState& context) { return context.shape(context.engine->index_of(name)); });
}

int64_t Context::byte_size(std::string_view name) const {
  return locked(state_, [&](ContextState& context) {
    const size_t index = context.engine->index_of(name);
    return context.engine->ports[index].binding.estimate_byte_size(context.shape(index));
  });
}

void Context::enqueue(const Stream& stream) {
  between_enqueues(state_, [&](ContextState& context) { context.enqueue(stream); });
}

void Context::synchronize() {
  between_enqueues(state_, [](ContextState& context) { context.synchronize(); });
}

void Context::cancel() {
  if (state_) state_->is_cancelled = true;
}

void Context::bind_cache(std::string_view past, std::string_view present, int64_t capacity,
                         std::optional<int> axis) {
  on_tensor(state_, past, [&](ContextState& context, size_t index) {
    context.bind_cache(index, context.engine->index_of(present), capacity, axis);
  });
}

void Context::reset_cache() {
  between_enqueues(state_, [](ContextState& context) { context.reset_caches(); });
}

void Context::set_profile(int index) {
  between_enqueues(state_, [&](ContextState& context) { context.set_profile(index); });
}

void Context::set_device_memory(const Buffer& memory) {
  between_enqueues(state_, [&](ContextState& context) { context.memory.set_user_memory(memory); });
}

int64_t Context::allocated_bytes() const {
  return locked(state_, [](ContextState& context) { return context.memory.allocated_bytes(); });
}

void Context::trim() {
  between_enqueues(state_, [](ContextState& context) { context.trim(); });
}

void Context::set_output_allocator(std::string_view name, OutputAllocator allocator) {
  on_tensor(state_, name, [&](ContextState& context, size_t index) {
    context.set_output_allocator(index, std::move(allocator));
  });
}

void Context::set_temporary_storage_allocator(TemporaryStorageAllocator allocator) {
  between_enqueues(state_, [&](ContextState& context) {
    context.trim();
    context.options.temporary_allocator = std::move(allocator);
  });
}

void Context::set_persistent_cache_limit(int64_t bytes) {
  between_enqueues(state_, [&](ContextState& context) {
    if (bytes < 0) fail(Status::invalid_argument, "a persistent cache limit cannot be {} bytes", bytes);
    if (bytes > 0 && context.engine->device.location() == Location::host) {
      fail(Status::not_supported,
           "the cpu back end has no persisting L2 cache, so its limit must be 0, not {}", bytes);
    }
    context.options.persistent_cache_bytes = bytes;
  });
}

void Context::report_to_profiler() {
  between_enqueues(state_, [](ContextState& context) { context.report_to_profiler(); });
}

std::vector<LayerCost> Context::layer_costs() const {
  return between_enqueues(state_, [](ContextState& context) { return context.layer_costs(); });
}

void Context::save_inputs_if_not_finite(std::string folder) {
  set(state_, &api::ContextOptions::non_finite_folder, std::move(folder));
}

void Context::set_debug_listener(const std::optional<DebugListener>& listener) {
  locked(state_, [&](ContextState& context) {
    if (listener) context.engine->expect(backend::Feature::debug_listener);
    context.set_listener(listener ? listener->state_ : nullptr);
  });
}

void Context::set_tensor_debug_state(std::string_view name, bool is_on) {
  locked(state_, [&](ContextState& context) {
    const auto marked = context.options.marked_tensors.find(name);
    if (marked == context.options.marked_tensors.end()) {
      api::fail_unknown_name(name, "marked for debugging (the build option mark_debug)",
                             context.engine->options.mark_debug);
    }
    marked->second = is_on;
  });
}

void Context::set_nvtx_verbosity(Verbosity verbosity) {
  to_string(verbosity);  // Refuses a number that is no verbosity.
  set(state_, &api::ContextOptions::nvtx, verbosity);
}

void Context::set_input_consumed_event(const Event& event) {
  set(state_, &api::ContextOptions::input_consumed, event);
}
void Context::set_profiler(Profiler profiler) {
  set(state_, &api::ContextOptions::profiler, std::move(profiler));
}
void Context::set_enqueue_emits_profile(bool emits) {
  set(state_, &api::ContextOptions::enqueue_emits_profile, emits);
}
void Context::set_debug_sync(bool is_on) {
  set_feature(state_, &api::ContextOptions::debug_sync, is_on, backend::Feature::debug_sync);
}
void Context::set_unfused_tensors_debug_state(bool is_on) {
  set_feature(state_, &api::ContextOptions::listens_to_unfused, is_on, backend::Feature::unfused_tensors);
}
void Context::set_name(std::string name) { set(state_, &api::ContextOptions::name, std::move(name)); }

void Context::set_logger(Logger logger) {
  between_enqueues(state_,
                   [&](ContextState& context) { context.options.reporter.logger = std::move(logger); });
}

void Context::set_error_recorder(std::optional<ErrorRecorder> recorder) {
  between_enqueues(state_,
                   [&](ContextState& context) { context.options.reporter.recorder = std::move(recorder); });
}

ExecutionContextDeploymentSnapshot Context::deployment_snapshot() const {
  return locked(state_, [](ContextState& context) { return context.snapshot(); });
}

}  // namespace tenon
