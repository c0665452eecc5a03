#pragma once

#include "onnx/fields.h"
#include "onnx/model.h"

namespace tenon::onnx {

ValueInfo parse_value_info(ByteSpan message);

}  // namespace tenon::onnx
