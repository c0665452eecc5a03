#pragma once

#include "onnx/expr.h"

namespace tenon::onnx {

/// Cuts an axis into consecutive parts, which must cover it.
Exprs split(const Expr& x, int axis, const Extents& sizes);

}  // namespace tenon::onnx
