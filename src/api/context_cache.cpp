#include <algorithm>

#include "api/context_state.h"
#include "api/profiles.h"

namespace tenon::api {
namespace {

/// Optimum's merged decoders give their cross-attention caches once, and empty tensors in later steps.
bool leaves_unchanged(bool is_cache_empty, const Dims& present) {
  return !is_cache_empty && std::ranges::count(present, 0) > 0;
}

}  // namespace

void ContextState::bind_cache(size_t past, size_t present, int64_t capacity, std::optional<int> axis) {
  const EngineTensorBinding& input = port(past).binding;
  const EngineTensorBinding& output = port(present).binding;
  const Dims& shape = input.engine_shape;
  if (!is_input(past) || is_input(present) || input.is_shape_inference_io ||
      input.data_type != output.data_type || shape.size() != output.engine_shape.size() ||
      input.format != TensorFormat::linear || output.format != TensorFormat::linear) {
    fail(Status::invalid_argument,
         "a cache joins an input and an output of one type and rank, in the linear format; found {} and {}",
         input.to_string(), output.to_string());
  }
  const int grows =
      axis.value_or(static_cast<int>(shape.rend() - std::find(shape.rbegin(), shape.rend(), -1)) - 1);
  if (grows < 0 || grows >= std::ssize(shape) || shape[grows] >= 0) {
    fail(Status::invalid_argument, "a cache grows along a dynamic axis, but {} has shape {}",
         port(past).subject, shape);
  }
  if (capacity <= 0)
    fail(Status::invalid_argument, "the capacity of a cache must be positive, not {}", capacity);
  unbind(past);
  unbind(present);
  work.wait();
  resolution_ = nullptr;
  caches_.push_back({past, present, grows, capacity, compiled_->share_cache(past, present, grows, capacity)});
  slots_[past].is_cached = slots_[present].is_cached = true;
  slots_[present].allocator = nullptr;
}

void ContextState::reset_caches() {
  for (Cache& cache : caches_) cache.is_empty = true;
}

void ContextState::remove_cache(size_t index) {
  work.wait();
  const auto cache = std::ranges::find_if(
      caches_, [&](const Cache& entry) { return entry.past == index || entry.present == index; });
  resolution_ = nullptr;
  if (cache->is_shared) compiled_->share_cache(cache->past, cache->present, cache->axis, 0);
  for (const size_t member : {cache->past, cache->present}) {
    slots_[member].is_cached = false;
    forget(member);
  }
  caches_.erase(cache);
}

/// An empty cache takes its other dynamic extents from the inputs whose axes have the same names, and failing
/// that its first from the first input's.
void ContextState::shape_empty_caches() {
  const onnx::Graph& graph = engine->model->graph;
  const auto extent_like = [&](size_t past, size_t axis) {
    const std::string_view name = axis_name(graph, past, axis);
    int64_t fallback = -1;
    for (size_t index = 0; index < engine->input_count; ++index) {
      if (slots_[index].is_cached) continue;
      const Dims& dims = inputs_[index].dims;
      for (size_t other = 0; other < dims.size(); ++other) {
        if (!name.empty() && axis_name(graph, index, other) == name) return dims[other];
      }
      if (axis == 0 && fallback < 0 && !dims.empty()) fallback = dims[0];
    }
    return fallback;
  };
  for (const Cache& cache : caches_) {
    if (!cache.is_empty) continue;
    Dims& dims = inputs_[cache.past].dims = port(cache.past).binding.engine_shape;
    dims[cache.axis] = 0;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis] < 0) dims[axis] = extent_like(cache.past, axis);
    }
    slots_[cache.past].has_shape = is_known(dims);
  }
}

void ContextState::check_cache(const Cache& cache, const Dims& after) const {
  const Dims& before = inputs_[cache.past].dims;
  if (leaves_unchanged(cache.is_empty, after)) return;
  for (int axis = 0; axis < std::ssize(after); ++axis) {
    if (after[axis] >= 0 && axis != cache.axis && after[axis] != before[axis]) {
      fail(Status::invalid_argument,
           "the cache {} of shape {} would become {}, but may only grow along axis {}; call reset_cache()",
           port(cache.past).subject, before, after, cache.axis);
    }
  }
  if (after[cache.axis] > cache.capacity) {
    fail(Status::buffer_too_small,
         "the cache {} would grow to {}, past its capacity of {}; call reset_cache(), or bind it with more",
         port(cache.past).subject, after[cache.axis], cache.capacity);
  }
}

void ContextState::place_caches() {
  for (Cache& cache : caches_) {
    if (cache.is_empty) {
      Dims full = inputs_[cache.past].dims;
      full[cache.axis] = cache.capacity;
      const int64_t bytes = port(cache.past).binding.estimate_byte_size(full);
      for (Buffer& buffer : std::span(cache.buffers).first(cache.is_shared ? 1 : 2))
        memory.grow(buffer, bytes);
    }
    const Buffer& target = cache.buffers[cache.is_shared ? 0 : 1];
    slots_[cache.past].buffer = {cache.buffers[0].data, cache.buffers[0].byte_size};
    slots_[cache.present].buffer = {target.data, target.byte_size};
    slots_[cache.past].is_bound = slots_[cache.present].is_bound = true;
  }
}

void ContextState::advance_caches() {
  for (Cache& cache : caches_) {
    if (leaves_unchanged(cache.is_empty, slots_[cache.present].produced_shape)) continue;
    cache.is_empty = false;
    inputs_[cache.past].dims = slots_[cache.present].produced_shape;
    if (!cache.is_shared) std::swap(cache.buffers[0], cache.buffers[1]);
  }
}

}  // namespace tenon::api
