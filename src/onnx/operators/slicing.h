#pragma once

#include "onnx/expr.h"

namespace tenon::onnx {

/// Cuts an axis into consecutive parts, which must cover it.
Exprs split(const Expr& x, int axis, const Extents& sizes);
/// Reverses the first `lengths` elements along an axis; the lengths broadcast against `x`.
Expr reverse_prefixes(const Expr& x, int axis, const Expr& lengths);

}  // namespace tenon::onnx
