#pragma once

#include <string_view>

#include "tenon/layer.h"

namespace tenon::tensorrt {

/// From what TensorRT's engine inspector says of one layer: a JSON object, or only the name if the plan was
/// not built with detailed profiling verbosity. What it leaves out is noted.
LayerInfo read_layer_info(std::string_view json);

}  // namespace tenon::tensorrt
