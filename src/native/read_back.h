#pragma once

#include "native/device.h"
#include "native/plan.h"

namespace tenon::native {

/// Waits, and gives a dense host copy of a view. `buffer` is the start of the view's buffer.
Tensor read_back(Device& device, const View& view, const void* buffer, ir::SymbolValues symbols,
                 Stream stream);

}  // namespace tenon::native
