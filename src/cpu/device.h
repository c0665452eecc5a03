#pragma once

#include <memory>

#include "native/device.h"

namespace tenon::cpu {

/// With `threads` 0, as many as the affinity mask and the container's limit allow.
std::shared_ptr<native::Device> open_device(int threads);

}  // namespace tenon::cpu
