#pragma once

#include <map>
#include <string>

#include "ir/graph.h"
#include "tenon/build_options.h"

namespace tenon::native {

/// Wraps ports in the views and casts between the caller's buffers and the model's tensors. The passes then
/// fuse those like any others.
void apply_io_formats(ir::Graph& graph, const std::map<std::string, IoFormat>& formats);

}  // namespace tenon::native
