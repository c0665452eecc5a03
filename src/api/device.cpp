#include "tenon/device.h"

#include "api/buffer_checks.h"
#include "backend/load.h"
#include "base/format.h"

namespace tenon {
namespace {

/// The same resource, which now also keeps its device open.
std::shared_ptr<void> tie(const std::shared_ptr<backend::Runtime>& runtime,
                          const std::shared_ptr<void>& resource) {
  return {std::make_shared<std::pair<std::shared_ptr<void>, std::shared_ptr<void>>>(runtime, resource),
          resource.get()};
}

Buffer owning_buffer(const std::shared_ptr<void>& memory, int64_t bytes, Location location) {
  return {memory.get(), bytes, location, memory};
}

/// At least one byte, so that every buffer has an address of its own.
int64_t checked_size(int64_t bytes) {
  if (bytes < 0) fail(Status::invalid_argument, "cannot allocate {} bytes", bytes);
  return std::max<int64_t>(bytes, 1);
}

native::Event checked(const Event& event) {
  if (event.handle() == nullptr)
    fail(Status::invalid_argument, "the event is empty; get one from create_event()");
  return event.handle();
}

}  // namespace

std::string_view version() { return TENON_VERSION; }

Device::Device(std::optional<Backend> backend, int number, int threads)
    : backend_(backend.value_or(Backend::cuda)), number_(number) {
  try {
    runtime_ = backend::open_runtime(backend_, number, threads);
  } catch (const Error& error) {
    if (backend || error.status() != Status::dependency_missing) throw;
    backend_ = Backend::cpu;
    runtime_ = backend::open_runtime(backend_, number, threads);
  }
}

const std::string& Device::name() const { return runtime_->device().traits().name; }

const std::vector<std::pair<std::string, std::string>>& Device::versions() const {
  return runtime_->traits().versions;
}

Location Device::location() const {
  return runtime_->device().traits().is_host ? Location::host : Location::device;
}

Buffer Device::allocate(int64_t bytes) const {
  return owning_buffer(tie(runtime_, runtime_->device().allocate(checked_size(bytes))), bytes, location());
}

Buffer Device::allocate_pinned(int64_t bytes) const {
  return owning_buffer(tie(runtime_, runtime_->device().allocate_pinned(checked_size(bytes))), bytes,
                       Location::host);
}

void Device::copy(const Buffer& to, const Buffer& from, const Stream& stream) const {
  api::check_size("the target of a copy", to, from.byte_size);
  if (from.byte_size == 0) return;
  api::check_readable("the source of a copy", from, *this);
  api::check_readable("the target of a copy", to, *this);
  runtime_->device().copy(to.data, from.data, from.byte_size, stream.handle());
}

TensorView Device::upload(const Tensor& tensor) const {
  TensorView view{tensor.type(), tensor.shape(), allocate(tensor.byte_size())};
  copy(view.buffer, buffer_of(tensor));
  synchronize(Stream());
  return view;
}

Tensor Device::download(const TensorView& view, const Stream& stream) const {
  api::check_size("the tensor to download", view.buffer, byte_size(view.type, element_count(view.shape)));
  Tensor tensor(view.type, view.shape);
  // A copy from pinned to pageable host memory would not wait for the stream.
  synchronize(stream);
  copy(buffer_of(tensor), {view.buffer.data, tensor.byte_size(), view.buffer.location}, stream);
  synchronize(stream);
  return tensor;
}

Stream Device::create_stream() const { return Stream(tie(runtime_, runtime_->device().create_stream())); }
void Device::synchronize(const Stream& stream) const { runtime_->device().synchronize(stream.handle()); }

Event Device::create_event(bool is_timed) const {
  return Event(tie(runtime_, runtime_->device().create_event(is_timed)));
}

void Device::record(const Event& event, const Stream& stream) const {
  runtime_->device().record(checked(event), stream.handle());
}

void Device::wait(const Stream& stream, const Event& event) const {
  runtime_->device().wait(stream.handle(), checked(event));
}

void Device::synchronize(const Event& event) const { runtime_->device().synchronize_event(checked(event)); }
bool Device::has_fired(const Event& event) const { return runtime_->device().has_fired(checked(event)); }

double Device::elapsed_ms(const Event& start, const Event& stop) const {
  return runtime_->device().elapsed_ms(checked(start), checked(stop));
}

}  // namespace tenon
