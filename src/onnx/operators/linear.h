#pragma once

#include "onnx/call.h"

namespace tenon::onnx {

/// NumPy's matmul for any numeric type, which the result keeps.
Expr product_of(const Expr& a, const Expr& b);
/// Gemm's formula, with its attributes from the call. `c` may be absent.
Expr gemm(const Call& call, const Expr& a, const Expr& b, const Expr& c);

}  // namespace tenon::onnx
