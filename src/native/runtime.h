#pragma once

#include <memory>

#include "backend/backend.h"

namespace tenon::native {

/// Tenon's own engines, on either device.
std::shared_ptr<backend::Runtime> create_runtime(std::shared_ptr<Device> device);

}  // namespace tenon::native
