#include "c/handles.h"
#include "c/json.h"

using namespace tenon;
using namespace tenon::c;

namespace {

OutputAllocator allocator_from(tenon_allocate_function allocate, tenon_user user) {
  const auto held = hold(user);
  if (allocate == nullptr) return nullptr;
  return [allocate, held](const Dims& shape, int64_t bytes) {
    tenon_buffer buffer{};
    call(allocate, held.get(), shape.data(), static_cast<int32_t>(shape.size()), bytes, &buffer);
    const std::unique_ptr<const tenon_memory> taken_over(buffer.owner);
    return buffer_from(buffer);
  };
}

}  // namespace

tenon_status tenon_context_run(tenon_context* context, const tenon_tensor* inputs, int32_t count,
                               tenon_tensors** outputs) {
  return create(outputs, [&] { return list_of(value(context).run(tensors_from(inputs, count))); });
}

tenon_status tenon_context_bind(tenon_context* context, const tenon_tensor* tensor) {
  return guarded([&] {
    const char* name = text(given(tensor, "the tensor").name);
    TensorView view;
    try {
      view = view_from(*tensor);
    } catch (const Error&) {
      // As after any refused bind.
      value(context).unbind(name);
      throw;
    }
    value(context).bind(name, view);
  });
}

tenon_status tenon_context_shape(const tenon_context* context, const char* name, int64_t* shape,
                                 int32_t capacity, int32_t* rank) {
  return guarded([&] {
    const Dims found = value(context).shape(text(name));
    given(rank, "the place for the rank") = static_cast<int32_t>(found.size());
    if (std::ssize(span_of(shape, capacity)) < *rank)
      fail(Status::buffer_too_small, "'{}' has rank {}, but there is room for {} extents", name, *rank,
           capacity);
    std::copy(found.begin(), found.end(), shape);
  });
}

tenon_status tenon_context_byte_size(const tenon_context* context, const char* name, int64_t* bytes) {
  return answer(bytes, [&] { return value(context).byte_size(text(name)); });
}

tenon_status tenon_context_unbind(tenon_context* context, const char* name) {
  return guarded([&] { value(context).unbind(text(name)); });
}

tenon_status tenon_context_set_input_shape(tenon_context* context, const char* name, const int64_t* shape,
                                           int32_t rank) {
  return guarded([&] { value(context).set_input_shape(text(name), dims_of(shape, rank)); });
}

tenon_status tenon_context_enqueue(tenon_context* context, const tenon_stream* stream) {
  return guarded([&] { value(context).enqueue(value_or_empty(stream)); });
}

tenon_status tenon_context_synchronize(tenon_context* context) {
  return guarded([&] { value(context).synchronize(); });
}

tenon_status tenon_context_cancel(tenon_context* context) {
  return guarded([&] { value(context).cancel(); });
}

tenon_status tenon_context_bind_cache(tenon_context* context, const char* past, const char* present,
                                      int64_t capacity, int32_t axis) {
  return guarded([&] {
    value(context).bind_cache(text(past), text(present), capacity,
                              axis == -1 ? std::nullopt : std::optional(axis));
  });
}

tenon_status tenon_context_reset_cache(tenon_context* context) {
  return guarded([&] { value(context).reset_cache(); });
}

tenon_status tenon_context_set_profile(tenon_context* context, int32_t index) {
  return guarded([&] { value(context).set_profile(index); });
}

tenon_status tenon_context_set_device_memory(tenon_context* context, const tenon_buffer* memory) {
  return guarded([&] { value(context).set_device_memory(buffer_from(given(memory, "the memory"))); });
}

tenon_status tenon_context_trim(tenon_context* context) {
  return guarded([&] { value(context).trim(); });
}

tenon_status tenon_context_allocated_bytes(const tenon_context* context, int64_t* bytes) {
  return answer(bytes, [&] { return value(context).allocated_bytes(); });
}

tenon_status tenon_context_set_output_allocator(tenon_context* context, const char* name,
                                                tenon_allocate_function allocate, tenon_user user) {
  return guarded([&] {
    OutputAllocator allocator = allocator_from(allocate, user);
    value(context).set_output_allocator(text(name), std::move(allocator));
  });
}

tenon_status tenon_context_set_temporary_storage_allocator(tenon_context* context,
                                                           tenon_allocate_function allocate,
                                                           tenon_user user) {
  return guarded([&] {
    const OutputAllocator allocator = allocator_from(allocate, user);
    const TemporaryStorageAllocator shapeless = [allocator](int64_t bytes) { return allocator({}, bytes); };
    value(context).set_temporary_storage_allocator(allocator ? shapeless : nullptr);
  });
}

tenon_status tenon_context_set_profiler(tenon_context* context, tenon_profile_function profiler,
                                        tenon_user user) {
  return guarded([&] {
    const Profiler report = [profiler, held = hold(user)](std::span<const LayerTime> layers) {
      call(profiler, held.get(), json_text(layers).c_str());
    };
    value(context).set_profiler(profiler != nullptr ? report : nullptr);
  });
}

tenon_status tenon_context_layer_costs(const tenon_context* context, tenon_report** costs) {
  return create(costs, [&] { return Report{json_text(value(context).layer_costs())}; });
}

tenon_status tenon_context_set_input_consumed_event(tenon_context* context, const tenon_event* event) {
  return guarded([&] { value(context).set_input_consumed_event(value_or_empty(event)); });
}

tenon_status tenon_context_set_persistent_cache_limit(tenon_context* context, int64_t bytes) {
  return guarded([&] { value(context).set_persistent_cache_limit(bytes); });
}

tenon_status tenon_context_set_enqueue_emits_profile(tenon_context* context, bool emits) {
  return guarded([&] { value(context).set_enqueue_emits_profile(emits); });
}

tenon_status tenon_context_report_to_profiler(tenon_context* context) {
  return guarded([&] { value(context).report_to_profiler(); });
}

tenon_status tenon_context_set_nvtx_verbosity(tenon_context* context, const char* verbosity) {
  return guarded(
      [&] { value(context).set_nvtx_verbosity(api::enumerator_named<Verbosity>(text(verbosity))); });
}

tenon_status tenon_context_set_debug_sync(tenon_context* context, bool is_on) {
  return guarded([&] { value(context).set_debug_sync(is_on); });
}

tenon_status tenon_context_set_debug_listener(tenon_context* context, const tenon_debug_listener* listener) {
  return guarded([&] { value(context).set_debug_listener(optional_value(listener)); });
}

tenon_status tenon_context_set_tensor_debug_state(tenon_context* context, const char* name, bool is_on) {
  return guarded([&] { value(context).set_tensor_debug_state(text(name), is_on); });
}

tenon_status tenon_context_set_unfused_tensors_debug_state(tenon_context* context, bool is_on) {
  return guarded([&] { value(context).set_unfused_tensors_debug_state(is_on); });
}

tenon_status tenon_context_save_inputs_if_not_finite(tenon_context* context, const char* folder) {
  return guarded([&] { value(context).save_inputs_if_not_finite(text(folder)); });
}

tenon_status tenon_context_set_name(tenon_context* context, const char* name) {
  return guarded([&] { value(context).set_name(text(name)); });
}

tenon_status tenon_context_deployment_snapshot(const tenon_context* context, tenon_report** snapshot) {
  return create(snapshot, [&] { return report_of(value(context).deployment_snapshot()); });
}
