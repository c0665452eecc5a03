#include "api/buffer_checks.h"

#include "backend/backend.h"
#include "base/format.h"

namespace tenon::api {

void check_size(std::string_view subject, const Buffer& buffer, int64_t needed) {
  if (buffer.byte_size < needed) {
    fail(Status::buffer_too_small, "the buffer for {} is too small: {} bytes needed, {} given", subject,
         needed, buffer.byte_size);
  }
}

void check_readable(std::string_view subject, const Buffer& buffer, const Device& device) {
  if (buffer.byte_size == 0) return;
  if (buffer.byte_size < 0 || buffer.data == nullptr) {
    fail(Status::invalid_argument, "the buffer for {} claims {} bytes{}", subject, buffer.byte_size,
         buffer.data == nullptr ? " at a null address" : "");
  }
  if (buffer.location == Location::host) return;
  if (device.location() == Location::host) {
    fail(Status::invalid_argument, "{} is given as device memory, but the {} back end takes host memory",
         subject, device.backend());
  }
  if (!device.runtime().device().can_access(buffer.data)) {
    fail(Status::invalid_argument, "{} is given as device memory, but its address is not on GPU {}", subject,
         device.number());
  }
}

void check_usable(std::string_view subject, const Buffer& buffer, const Device& device, int64_t alignment) {
  check_readable(subject, buffer, device);
  if (buffer.byte_size == 0) return;
  if (buffer.location != device.location() && !device.runtime().device().can_access(buffer.data)) {
    fail(Status::invalid_argument,
         "{} is in host memory that the GPU cannot reach; use Device::upload() or pinned memory, or call "
         "run()",
         subject);
  }
  check_alignment(subject, buffer, alignment);
}

void check_alignment(std::string_view subject, const Buffer& buffer, int64_t alignment) {
  if (!is_aligned(buffer.data, alignment)) {
    fail(Status::invalid_argument, "the buffer for {} must be aligned to {} bytes, but is {} past that",
         subject, alignment, reinterpret_cast<uintptr_t>(buffer.data) % alignment);
  }
}

}  // namespace tenon::api
