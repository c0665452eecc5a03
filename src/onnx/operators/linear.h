#pragma once

#include "onnx/call.h"

namespace tenon::onnx {

/// NumPy's matmul for any numeric type, which the result keeps.
Expr product_of(const Expr& a, const Expr& b);
Expr gemm(Call& call);

}  // namespace tenon::onnx
