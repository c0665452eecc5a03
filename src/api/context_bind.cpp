#include "api/buffer_checks.h"
#include "api/context_state.h"
#include "api/profiles.h"

namespace tenon::api {

void ContextState::expect_uncached(size_t index) const {
  if (slots_[index].is_cached) {
    fail(Status::invalid_state, "{} belongs to a cache; unbind it first to give it other memory",
         port(index).subject);
  }
}

void ContextState::check_type(size_t index, DataType type) const {
  const DataType expected = port(index).binding.data_type;
  if (type != expected) {
    fail(Status::invalid_argument,
         "{} is {}, but {} was given; convert the data, or build with that I/O type", port(index).subject,
         expected, type);
  }
}

void ContextState::check_input_shape(size_t index, const Dims& shape) const {
  const IoPort& input = port(index);
  // The range comes first where it applies, since it also explains an extent that the profile has fixed.
  const ShapeRange* range = input.shape_ranges[profile_];
  if (range != nullptr && shape.size() == range->min.size())
    check_range(input.subject, "axis", shape, *range, profile_);
  check_shape(input.subject, shape, input.binding.engine_shape);
}

void ContextState::accept_input_shape(size_t index, const Dims& shape) {
  check_input_shape(index, shape);
  inputs_[index].dims = shape;
  slots_[index].has_shape = true;
  has_results_ = false;
}

void ContextState::read_shape_values(size_t index) {
  const IoPort& input = port(index);
  const Buffer& buffer = slots_[index].buffer;
  const DataType type = input.binding.data_type;
  const int64_t count = element_count(inputs_[index].dims);
  check_size(input.subject, buffer, byte_size(type, count));
  Dims& values = inputs_[index].values;
  const auto assign = [&](const auto* first) { values.assign(first, first + count); };
  if (type == DataType::int64) {
    assign(static_cast<const int64_t*>(buffer.data));
  } else if (type == DataType::int32) {
    assign(static_cast<const int32_t*>(buffer.data));
  } else {
    assign(to_doubles(Tensor(type, {count}, buffer.data, nullptr)).data());
  }
  if (const ShapeRange* range = input.value_ranges[profile_])
    check_range(input.subject, "element", values, *range, profile_);
}

void ContextState::forget(size_t index) {
  Slot& slot = slots_[index];
  slot.buffer = {};
  slot.is_bound = false;
  if (!is_input(index)) return;
  inputs_[index].dims = port(index).binding.engine_shape;
  slot.has_shape = port(index).fixed_bytes.has_value();
  has_results_ = false;
}

void ContextState::bind(size_t index, DataType type, const Dims& shape, const Buffer& buffer) {
  expect_uncached(index);
  const IoPort& io = port(index);
  Slot& slot = slots_[index];
  try {
    check_type(index, type);
    if (is_input(index)) accept_input_shape(index, shape);
    check_size(io.subject, buffer,
               io.fixed_bytes    ? *io.fixed_bytes
               : is_input(index) ? io.binding.estimate_byte_size(shape)
                                 : 0);
    const bool is_read_on_host = io.binding.is_shape_inference_io;
    if (is_read_on_host && buffer.location != Location::host && buffer.byte_size > 0) {
      fail(Status::invalid_argument, "the values of {} set a shape, so it must be in host memory",
           io.subject);
    }
    if (is_read_on_host) {
      check_readable(io.subject, buffer, engine->device);
      check_alignment(io.subject, buffer, io.alignment);
    } else if (buffer.data != slot.buffer.data || buffer.location != slot.buffer.location ||
               slot.buffer.byte_size == 0) {
      check_usable(io.subject, buffer, engine->device, io.alignment);
    }
    slot.buffer = buffer;
    slot.is_bound = true;
    slot.last_status = Status::ok;
    if (is_read_on_host) read_shape_values(index);
  } catch (const Error& error) {
    forget(index);
    slot.last_status = error.status();
    throw;
  }
}

void ContextState::unbind(size_t index) {
  if (slots_[index].is_cached) remove_cache(index);
  forget(index);
}

void ContextState::set_input_shape(size_t index, const Dims& shape) {
  if (!is_input(index))
    fail(Status::invalid_argument, "the shape of {} follows from the inputs", port(index).subject);
  expect_uncached(index);
  try {
    accept_input_shape(index, shape);
  } catch (const Error&) {
    forget(index);
    throw;
  }
}

void ContextState::set_output_allocator(size_t index, OutputAllocator allocator) {
  if (is_input(index))
    fail(Status::invalid_argument, "{} cannot have an output allocator", port(index).subject);
  expect_uncached(index);
  slots_[index].allocator = std::move(allocator);
}

void ContextState::set_profile(int profile) {
  engine->check_profile(profile);
  if (profile == profile_) return;
  if (config_ && config_->allocation_strategy == AllocationStrategy::on_profile_change)
    memory.reserve_for(profile);
  profile_ = profile;
  resolution_ = nullptr;
  for (size_t index = 0; index < engine->input_count; ++index) {
    if (!slots_[index].has_shape || slots_[index].is_cached) continue;
    try {
      check_input_shape(index, inputs_[index].dims);
    } catch (const Error&) {
      forget(index);
    }
  }
}

const backend::Resolution* ContextState::resolve() {
  if (is_enqueuing) return resolution_;
  shape_empty_caches();
  for (size_t index = 0; index < engine->input_count; ++index) {
    if (!slots_[index].has_shape) return nullptr;
    if (!port(index).binding.is_shape_inference_io) continue;
    if (!slots_[index].is_bound) return nullptr;
    // The caller may have written new values since binding.
    read_shape_values(index);
  }
  if (resolution_ == nullptr || inputs_ != resolved_inputs_) {
    resolution_ = nullptr;
    for (const Cache& cache : caches_) check_input_shape(cache.past, inputs_[cache.past].dims);
    resolved_inputs_ = inputs_;
    resolution_ = &compiled_->set_shapes(profile_, inputs_);
  }
  return resolution_;
}

const Dims& ContextState::shape(size_t index) {
  if (is_input(index)) return inputs_[index].dims;
  if (has_results_) return slots_[index].produced_shape;
  const backend::Resolution* resolution = resolve();
  return resolution != nullptr ? resolution->output_shapes[index - engine->input_count]
                               : port(index).binding.engine_shape;
}

}  // namespace tenon::api
