#pragma once

#include "onnx/call.h"
#include "onnx/narrow.h"

namespace tenon::onnx {

/// Three consecutive inputs: codes, scale and zero point.
Quantized quantized_input(Call& call, int first);

/// Shapes a parameter of one element, of one per position on `axis`, or of one per block on it, to broadcast
/// against `x`. It may be absent.
Expr spread_parameter(const Expr& parameter, const Expr& x, int64_t axis, int64_t block_size = 0);

/// The parameters broadcast against the codes. The result is float32.
Expr dequantize(const Quantized& x);
/// Rounds and saturates `x`, which is already divided by its scale.
Expr to_codes(const Expr& x, const Expr& zero_point, DataType type, Rounding rounding = {});
/// DynamicQuantizeLinear.
Quantized quantize_by_range(const Expr& x);

/// The int32 matrix product of the codes less their zero points, which go by rows of `a` and columns of `b`.
Expr integer_matmul(const Quantized& a, const Quantized& b);
/// What the product stands for, in float32. `bias` is int32, and may be absent.
Expr scaled_matmul(const Quantized& a, const Quantized& b, const Expr& bias = {});

/// The node's Conv or matrix product on 8-bit integers, if both factors come from DequantizeLinear with
/// parameters that can be applied after the sums. Otherwise absent.
Expr conv_on_codes(Call& call);
Expr matmul_on_codes(Call& call, bool transposes_a, bool transposes_b);

}  // namespace tenon::onnx
