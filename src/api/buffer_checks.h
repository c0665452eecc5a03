#pragma once

#include "tenon/device.h"

/// Checks on a caller's memory. `subject` opens the message, as in "input 'x'".
namespace tenon::api {

/// Of activation memory, and of each tensor in a block that holds several.
inline constexpr int64_t kBlockAlignment = 256;

inline int64_t round_up(int64_t value, int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}
inline bool is_aligned(const void* address, int64_t alignment) {
  return (reinterpret_cast<uintptr_t>(address) & (alignment - 1)) == 0;
}

void check_size(std::string_view subject, const Buffer& buffer, int64_t needed);
/// That a copy can reach it: it is where it is said to be.
void check_readable(std::string_view subject, const Buffer& buffer, const Device& device);
void check_alignment(std::string_view subject, const Buffer& buffer, int64_t alignment);
/// That kernels can use it.
void check_usable(std::string_view subject, const Buffer& buffer, const Device& device, int64_t alignment);

}  // namespace tenon::api
