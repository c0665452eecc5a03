#include "api/buffer_checks.h"
#include "api/context_state.h"
#include "api/on_exit.h"

namespace tenon::api {
namespace {

[[noreturn]] void refuse(const std::vector<Error>& blockers) {
  if (blockers.size() == 1) throw Error(blockers[0]);
  std::string reasons;
  for (const Error& blocker : blockers)
    reasons += format("{}{}", reasons.empty() ? "" : "; ", blocker.what());
  fail(blockers[0].status(), "cannot enqueue: {}", reasons);
}

}  // namespace

ContextState::ContextState(std::shared_ptr<EngineState> owner, const std::optional<RuntimeConfig>& config)
    : engine(std::move(owner)),
      options{.reporter = engine->reporter()},
      work(engine->native_device()),
      memory(*engine, config.value_or(RuntimeConfig()), work),
      config_(config),
      compiled_(engine->compiled->create_context()),
      slots_(engine->ports.size()),
      inputs_(engine->input_count),
      addresses_(slots_.size()) {
  for (size_t index = 0; index < slots_.size(); ++index) forget(index);
  for (const std::string& name : engine->options.mark_debug) options.marked_tensors[name] = true;
  memory.reserve_for(profile_);
  options.name = "context " + std::to_string(engine->add_context(&work));
}

ContextState::~ContextState() {
  try {
    work.wait();
  } catch (const Error& error) {
    options.reporter.log(Severity::error, error.what());
  }
  engine->remove_context(&work);
  set_listener(nullptr);
}

void ContextState::enqueue(const Stream& stream) {
  const auto note_status = [&](Status status) {
    for (size_t index = engine->input_count; index < slots_.size(); ++index)
      slots_[index].last_status = status;
  };
  try {
    compiled_->check_faults();
    if (const std::vector<Error> blockers = find_blockers(); !blockers.empty()) refuse(blockers);
    launch(stream);
  } catch (const Error& error) {
    note_status(error.status());
    throw;
  }
  note_status(Status::ok);
  if (has_layer_times_ && options.enqueue_emits_profile) report_to_profiler();
}

void ContextState::launch(const Stream& stream) {
  native::Device& device = engine->native_device();
  const bool is_capturing = !is_in_run_ && device.is_capturing(stream.handle());
  const bool times_layers = static_cast<bool>(options.profiler);
  const bool checks_outputs = !options.non_finite_folder.empty();
  if (is_capturing &&
      (times_layers || options.debug_sync || has_listener() || checks_outputs || !caches_.empty())) {
    fail(
        Status::not_supported,
        "a profiler, debug sync, a debug listener, a check of the outputs or a cache needs the host at every "
        "enqueue, so the enqueue cannot be captured; remove it first");
  }
  const WeightGate::Use weights(engine->gate);
  is_enqueuing = true;
  has_results_ = has_layer_times_ = false;
  is_cancelled.store(false, std::memory_order_relaxed);
  const OnExit leave([&] { is_enqueuing = false; });

  void* activations = memory.activations(resolution_->memory_bytes, is_capturing);
  place_caches();
  for (size_t index = 0; index < slots_.size(); ++index) {
    Slot& slot = slots_[index];
    addresses_[index] = slot.buffer.data;
    if (is_input(index)) continue;
    const Dims& shape = slot.produced_shape = resolution_->output_shapes[index - engine->input_count];
    if (!is_known(shape)) {
      addresses_[index] = nullptr;
    } else if (!slot.is_bound || (slot.allocator && !is_in_run_)) {
      allocate_output(index, shape);
    }
  }

  const backend::Run run{.addresses = addresses_,
                         .memory = activations,
                         .stream = stream.handle(),
                         .is_capturing = is_capturing,
                         .callbacks = this,
                         .input_consumed = options.input_consumed.handle(),
                         .persistent_cache_bytes = options.persistent_cache_bytes,
                         .nvtx = options.nvtx,
                         .has_listener = has_listener(),
                         .listens_to_unfused = options.listens_to_unfused,
                         .times_layers = times_layers,
                         .syncs_layers = options.debug_sync};
  if (!is_capturing) work.order_before(stream);
  // Now, since the caller may overwrite them as soon as they are consumed.
  const NamedTensors inputs = checks_outputs ? download_inputs(stream) : NamedTensors();
  if (run.nvtx != Verbosity::none) device.push_range(options.name);
  const OnExit close_range([&] {
    if (run.nvtx != Verbosity::none) device.pop_range();
  });
  try {
    compiled_->enqueue(run);
  } catch (...) {
    // Some layers may have been launched.
    if (!is_capturing) work.note_work();
    throw;
  }
  if (!is_capturing) work.note_work();
  advance_caches();
  has_results_ = true;
  has_layer_times_ = times_layers;
  if (checks_outputs) save_if_outputs_are_not_finite(inputs, stream);
}

void* ContextState::allocate_output(size_t index, const Dims& shape) {
  return addresses_[index] = memory_for_output(index, shape);
}

void* ContextState::memory_for_output(size_t index, const Dims& shape) {
  const IoPort& output = port(index);
  Slot& slot = slots_[index];
  slot.produced_shape = shape;
  for (const Cache& cache : caches_) {
    if (cache.present != index) continue;
    check_cache(cache, shape);
    return slot.buffer.data;
  }
  const int64_t bytes = output.binding.estimate_byte_size(shape);
  if (is_in_run_ && engine->device.location() == Location::host) {
    const bool is_linear = output.binding.format == TensorFormat::linear;
    slot.allocated =
        buffer_of(is_linear ? Tensor(output.binding.data_type, shape) : Tensor(DataType::uint8, {bytes}));
    return slot.allocated.data;
  }
  if (is_in_run_) {
    memory.grow(slot.staged, bytes);
    return slot.staged.data;
  }
  if (!slot.allocator) {
    check_size(output.subject, slot.buffer, bytes);
    return slot.buffer.data;
  }
  Buffer given = slot.allocator(shape, bytes);
  if (given.data == nullptr && bytes > 0) {
    fail(Status::out_of_memory, "the allocator of {} gave no memory for {} bytes", output.subject, bytes);
  }
  check_size(output.subject, given, bytes);
  check_usable(output.subject, given, engine->device, output.alignment);
  const auto begin = reinterpret_cast<uintptr_t>(given.data);
  if (bytes > 0) ranges_.push_back({begin, begin + bytes, true, output.subject});
  check_overlaps();
  slot.allocated = std::move(given);
  return slot.allocated.data;
}

native::Memory ContextState::allocate_temporary(int64_t bytes) {
  if (!options.temporary_allocator) return memory.allocate(bytes);
  const Buffer given = options.temporary_allocator(bytes);
  if (given.data == nullptr && bytes > 0) {
    fail(Status::out_of_memory, "the temporary-storage allocator gave no memory for {} bytes", bytes);
  }
  check_size("temporary storage", given, bytes);
  check_usable("temporary storage", given, engine->device, kBlockAlignment);
  // The caller's allocator may reuse the memory at once, so its release waits for the device.
  return {given.data, [this, given](void*) {
            try {
              if (is_enqueuing) work.note_work();
              work.wait();
            } catch (const Error& error) {
              options.reporter.log(Severity::error, error.what());
            }
          }};
}

bool ContextState::listens_to(const std::string& name) const {
  if (!has_listener()) return false;
  const auto marked = options.marked_tensors.find(name);
  return marked != options.marked_tensors.end() ? marked->second : options.listens_to_unfused;
}

void ContextState::on_tensor(const std::string& name, DataType type, const Dims& shape,
                             const std::function<Tensor()>& read) {
  // A copy, since the handler may replace the listener.
  if (const std::shared_ptr<ListenerState> listener = listener_) {
    listener->invoke(listener_generation_, engine->line,
                     {name, type, engine->device.location(), shape, read});
  }
}

void ContextState::check_cancelled() {
  if (is_cancelled) fail(Status::runtime_error, "the run was cancelled");
}

void ContextState::set_listener(std::shared_ptr<ListenerState> listener) {
  if (listener == listener_ && has_listener()) return;
  if (listener_) listener_->detach(listener_generation_);
  listener_ = std::move(listener);
  if (listener_) listener_generation_ = listener_->attach();
}

void ContextState::synchronize() {
  try {
    work.wait();
    compiled_->check_faults();
  } catch (const Error& error) {
    for (size_t index = engine->input_count; index < slots_.size(); ++index)
      slots_[index].last_status = error.status();
    throw;
  }
}

void ContextState::report_to_profiler() {
  if (!options.profiler || !has_layer_times_) {
    fail(Status::invalid_state, "there are no layer times to report; set a profiler, then enqueue");
  }
  work.wait();
  const std::vector<LayerTime> times = compiled_->layer_times();
  is_enqueuing = true;
  const OnExit leave([&] { is_enqueuing = false; });
  options.profiler(times);
}

std::vector<LayerCost> ContextState::layer_costs() const {
  if (!has_results_) fail(Status::invalid_state, "the layers' costs follow from an enqueue; make one first");
  return compiled_->layer_costs();
}

void ContextState::trim() {
  work.wait();
  resolution_ = nullptr;
  has_layer_times_ = false;
  compiled_->trim();
  staging_.pinned = staging_.device = {};
  for (Slot& slot : slots_) slot.staged = {};
  memory.reserve_for(profile_);
}

}  // namespace tenon::api
