#pragma once

#include "native/device.h"

namespace tenon::native {

/// The kernel of an ir::Custom, which only calls the user's. `not_supported` if there is none.
std::shared_ptr<const Kernel> custom_kernel(const KernelSpec& spec, const DeviceTraits& device);

}  // namespace tenon::native
