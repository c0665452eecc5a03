#include "c/handles.h"
#include "c/json.h"

using namespace tenon;
using namespace tenon::c;

tenon_status tenon_device_open(const char* backend, int32_t number, tenon_device** device) {
  return create(device, [&] { return Device(backend_named(backend), number); });
}

tenon_status tenon_device_describe(const tenon_device* device, tenon_report** report) {
  return create(report, [&] { return Report{description_of(value(device))}; });
}

tenon_status tenon_device_allocate(const tenon_device* device, int64_t bytes, tenon_memory** memory) {
  return create(memory, [&] { return value(device).allocate(bytes); });
}

tenon_status tenon_device_allocate_pinned(const tenon_device* device, int64_t bytes, tenon_memory** memory) {
  return create(memory, [&] { return value(device).allocate_pinned(bytes); });
}

tenon_status tenon_memory_adopt(const tenon_buffer* buffer, tenon_user user, tenon_memory** memory) {
  return create_holding(user, memory, [&](const auto& held) {
    Buffer adopted = buffer_from(given(buffer, "the buffer"));
    adopted.owner = {std::make_shared<std::pair<Buffer, std::shared_ptr<void>>>(adopted, held), adopted.data};
    return adopted;
  });
}

tenon_status tenon_memory_buffer(const tenon_memory* memory, tenon_buffer* buffer) {
  return answer(buffer, [&] {
    const Buffer& whole = value(memory);
    return tenon_buffer{whole.data, whole.byte_size, static_cast<int32_t>(whole.location), memory};
  });
}

tenon_status tenon_device_copy(const tenon_device* device, const tenon_buffer* to, const tenon_buffer* from,
                               const tenon_stream* stream) {
  return guarded([&] {
    value(device).copy(buffer_from(given(to, "the target")), buffer_from(given(from, "the source")),
                       value_or_empty(stream));
  });
}

tenon_status tenon_device_create_stream(const tenon_device* device, tenon_stream** stream) {
  return create(stream, [&] { return value(device).create_stream(); });
}

tenon_status tenon_stream_borrow(void* cuda_stream, tenon_stream** stream) {
  return create(stream, [&] { return Stream(static_cast<CUstream_st*>(cuda_stream)); });
}

tenon_status tenon_stream_handle(const tenon_stream* stream, void** cuda_stream) {
  return answer(cuda_stream, [&] { return value_or_empty(stream).handle(); });
}

tenon_status tenon_device_synchronize(const tenon_device* device, const tenon_stream* stream) {
  return guarded([&] { value(device).synchronize(value_or_empty(stream)); });
}

tenon_status tenon_device_create_event(const tenon_device* device, bool is_timed, tenon_event** event) {
  return create(event, [&] { return value(device).create_event(is_timed); });
}

tenon_status tenon_event_borrow(void* cuda_event, tenon_event** event) {
  return create(event, [&] { return Event(static_cast<CUevent_st*>(cuda_event)); });
}

tenon_status tenon_device_record(const tenon_device* device, const tenon_event* event,
                                 const tenon_stream* stream) {
  return guarded([&] { value(device).record(value(event), value_or_empty(stream)); });
}

tenon_status tenon_device_wait(const tenon_device* device, const tenon_stream* stream,
                               const tenon_event* event) {
  return guarded([&] { value(device).wait(value_or_empty(stream), value(event)); });
}

tenon_status tenon_device_synchronize_event(const tenon_device* device, const tenon_event* event) {
  return guarded([&] { value(device).synchronize(value(event)); });
}

tenon_status tenon_device_has_fired(const tenon_device* device, const tenon_event* event, bool* has_fired) {
  return answer(has_fired, [&] { return value(device).has_fired(value(event)); });
}

tenon_status tenon_device_elapsed_ms(const tenon_device* device, const tenon_event* start,
                                     const tenon_event* stop, double* milliseconds) {
  return answer(milliseconds, [&] { return value(device).elapsed_ms(value(start), value(stop)); });
}
