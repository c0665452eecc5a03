#pragma once

#include <memory>

#include "cuda/gpu.h"

namespace tenon::cuda {

/// Throws `dependency_missing` without a driver or a usable GPU, and `invalid_argument` for an absent
/// ordinal.
Gpu find_gpu(int ordinal);
std::shared_ptr<native::Device> open_device(int ordinal);

}  // namespace tenon::cuda
