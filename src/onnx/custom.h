#pragma once

#include "onnx/operators.h"

namespace tenon::onnx {

/// What tenon::register_operator added under this name, or null.
const Operator* find_custom_operator(std::string_view domain, std::string_view name);

}  // namespace tenon::onnx
