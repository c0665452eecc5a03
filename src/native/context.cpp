#include "native/context.h"

#include <algorithm>
#include <utility>

#include "base/format.h"

namespace tenon::native {

Context::Context(const CompiledPlan& compiled, std::span<const std::optional<int64_t>> profile_bytes)
    : compiled_(compiled),
      device_(compiled.device),
      plan_(compiled.plan),
      profile_bytes_(profile_bytes),
      faults_(device_, plan_),
      bindings_(compiled),
      changing_(plan_.segments.size()),
      timer_(device_),
      symbols_(plan_.graph->symbols->size()),
      addresses_(compiled.weights.addresses()),
      leases_(plan_.buffers.size()) {
  for (const ir::Port& port : plan_.graph->outputs) {
    is_allocated_late_.push_back(std::ranges::any_of(
        port.shape, [&](const ir::Extent& extent) { return follows_data(plan_, extent); }));
  }
}

const backend::Resolution& Context::set_shapes(int profile, std::span<const backend::InputShape> inputs) {
  // A refusal leaves the earlier shapes in force.
  Symbols symbols = symbols_;
  for (size_t i = 0; i < inputs.size(); ++i) adopt_input(plan_, i, inputs[i], symbols);
  // A shape that packs worse than the profile's largest gets temporary memory instead.
  const auto [bytes, live_bytes] = bindings_.needs(symbols);
  backend::Resolution resolution{.memory_bytes = std::min(bytes, profile_bytes_[profile].value_or(bytes)),
                                 .live_bytes = live_bytes};
  for (int output = 0; output < std::ssize(is_allocated_late_); ++output) {
    Dims& dims = resolution.output_shapes.emplace_back();
    for (const ir::Extent& extent : plan_.graph->outputs[output].shape) {
      dims.push_back(is_allocated_late_[output] && follows_data(plan_, extent) ? -1
                                                                               : extent.evaluate(symbols));
    }
    check_capacity(output, dims);
  }
  symbols_ = std::move(symbols);
  return resolution_ = std::move(resolution);
}

void Context::enqueue(const backend::Run& run) {
  if (run.is_capturing && plan_.has_host_steps()) {
    fail(Status::not_supported,
         "this engine cannot be captured: layer '{}' waits for the device; enqueue it directly",
         std::ranges::find(plan_.layers, -1, &Layer::step)->name);
  }
  compiled_.weights.expect_whole();
  run_ = &run;
  has_signalled_inputs_ = false;
  for (size_t i = 0; i < plan_.inputs.size(); ++i) addresses_[plan_.inputs[i].buffer] = run.addresses[i];
  if (run.times_layers) timer_.restart();

  const int64_t persistent_bytes = std::min(run.persistent_cache_bytes, resolution_.memory_bytes);
  if (persistent_bytes > 0) device_.persist_in_cache(run.stream, run.memory, persistent_bytes);
  const auto finish = [&] {
    if (persistent_bytes > 0) device_.persist_in_cache(run.stream, nullptr, 0);
    if (run.input_consumed && !has_signalled_inputs_) device_.record(run.input_consumed, run.stream);
  };
  try {
    run_block(plan_.main);
  } catch (...) {
    release_all();
    finish();
    throw;
  }
  finish();
}

void Context::run_block(const Block& block) {
  for (const int segment : block.segments) run_segment(segment);
}

void Context::run_segment(int index) {
  const Segment& segment = plan_.segments[index];
  Binding& binding = bindings_.get(index, symbols_);
  for (const int buffer : segment.acquired) {
    const Storage& storage = plan_.buffers[buffer];
    if (storage.is_pooled) leases_[buffer] = lease(storage.bytes.evaluate(symbols_), &binding);
    addresses_[buffer] = storage.is_pooled ? leases_[buffer].get() : output_address(storage);
  }
  if (binding.retained_bytes() > 0 && !binding.retained)
    binding.retained = lease(binding.retained_bytes(), &binding);
  Memory overflow = binding.overflow;
  if (!overflow && binding.arena_bytes() > resolution_.memory_bytes)
    overflow = lease(binding.arena_bytes(), &binding);
  if (run_->is_capturing) {
    binding.is_captured = true;
    binding.overflow = overflow;
  }

  const bool is_by_layer = runs_by_layer();
  binding.point_at(addresses_, overflow ? overflow.get() : run_->memory, faults_, is_by_layer);
  if (is_by_layer) {
    run_by_layer(segment, binding);
  } else if (!launch_growing(index, binding)) {
    launch(binding);
  }
  ++binding.run_count;
  overflow.reset();
  if (segment.host_step) run_host_step(*segment.host_step);
  for (const int buffer : segment.released) leases_[buffer].reset();
}

bool Context::launch_growing(int segment, Binding& binding) {
  if (!binding.is_growing || binding.run_count > 0 || run_->is_capturing || run_->input_consumed)
    return false;
  Changing& changing = changing_[segment];
  if (changing.call_count != binding.call_count())
    changing = {device_.create_changing_sequence(), binding.call_count()};
  if (!changing.sequence) return false;
  changing.sequence->run(binding.calls(), true, run_->stream);
  binding.prelude_generation = compiled_.weights.generation();
  return true;
}

void Context::launch(Binding& binding) {
  // A captured prelude runs with every replay, and so follows refits.
  if (run_->is_capturing || binding.prelude_generation != compiled_.weights.generation()) {
    binding.launch(0, binding.prelude_count(), false, run_->stream);
    if (!run_->is_capturing) binding.prelude_generation = compiled_.weights.generation();
  }
  size_t next = binding.prelude_count();
  if (run_->input_consumed && !plan_.has_host_steps()) {
    binding.launch(next, binding.input_reader_count(), true, run_->stream);
    next = binding.input_reader_count();
    device_.record(run_->input_consumed, run_->stream);
    has_signalled_inputs_ = true;
  }
  binding.launch(next, binding.call_count(), true, run_->stream);
}

void* Context::output_address(const Storage& buffer) {
  const int output = buffer.output_port;
  const size_t io_index = plan_.inputs.size() + output;
  if (!plan_.has_host_steps()) return run_->addresses[io_index];
  const Dims dims = ir::evaluate(buffer.output_shape, symbols_);
  const Dims& announced = resolution_.output_shapes[output];
  if (!std::ranges::equal(dims, announced,
                          [](int64_t actual, int64_t due) { return due < 0 || actual == due; })) {
    fail(Status::runtime_error, "output '{}' comes out with the shape {}, not {}",
         plan_.graph->outputs[output].name, dims, announced);
  }
  check_capacity(output, dims);
  return is_allocated_late_[output] ? run_->callbacks->allocate_output(io_index, dims)
                                    : run_->addresses[io_index];
}

void Context::check_capacity(int output, const Dims& dims) const {
  for (const CachePair& cache : plan_.caches) {
    const int64_t capacity = symbols_[cache.capacity_symbol];
    if (cache.present != output || capacity == 0 || dims[cache.axis] <= capacity) continue;
    fail(Status::buffer_too_small,
         "cache '{}' would grow to {}, past its capacity of {}; reset it or bind a larger one",
         plan_.graph->outputs[output].name, dims[cache.axis], capacity);
  }
}

Memory Context::lease(int64_t bytes, const Binding* in_use) {
  check_addressable(bytes);
  if (Memory block = pool_.find(bytes)) return block;
  try {
    const int64_t size = Pool::block_size(bytes);
    return pool_.add(run_->callbacks->allocate_temporary(size), size);
  } catch (const Error& error) {
    if (error.status() != Status::out_of_memory || run_->is_capturing) throw;
  }
  device_.synchronize(run_->stream);
  bindings_.clear(in_use);
  pool_.shrink();
  const int64_t size = aligned_size(std::max<int64_t>(bytes, 1));
  return pool_.add(run_->callbacks->allocate_temporary(size), size);
}

void Context::release_all() { std::ranges::fill(leases_, nullptr); }

void Context::check_faults() {
  if (!faults_.is_pending()) return;
  bindings_.forget_preludes();  // A fault in one must be reported by the next run too.
  faults_.check();
}

void Context::trim() {
  bindings_.clear();
  for (Changing& changing : changing_) changing = {};
  pool_.shrink();
}

bool Context::share_cache(size_t past, size_t present, int axis, int64_t capacity) {
  const auto cache = std::ranges::find_if(plan_.caches, [&](const CachePair& pair) {
    return std::cmp_equal(pair.past, past) && plan_.inputs.size() + pair.present == present;
  });
  if (cache == plan_.caches.end()) return false;
  symbols_[cache->capacity_symbol] = cache->axis == axis ? capacity : 0;
  return cache->axis == axis;
}

}  // namespace tenon::native
