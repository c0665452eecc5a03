#pragma once

#include "onnx/expr.h"

/// Types that the IR lacks: floats of 8 bits or fewer but float8_e4m3fn, and integers of under 8. Buffers
/// hold them packed in uint8; inside a graph they are float32, int8 or uint8 with exactly the same values.
namespace tenon::onnx {

bool is_narrow(DataType type);
/// The shape of the uint8 buffer that holds a tensor of a narrow type.
Shape packed_shape(DataType type, const Shape& shape);
/// Splits each byte of the last axis into its fields of `bits`, lowest first.
Expr unpack_fields(const Expr& bytes, int bits);
Expr decode(const Expr& bytes, DataType type, const Shape& shape);
/// The buffer for x.onnx_type(), which may be any type.
Expr encode(const Expr& x);

/// A constant of any type.
Expr load_constant(ir::Builder& builder, const Tensor& value, const std::string& weight_name = {},
                   bool is_refittable = false);

struct Rounding {
  /// Whether a value beyond a narrow float's range becomes the largest one, or else infinity or NaN.
  bool saturates = true;
  enum class Direction : uint8_t { up, down, nearest } power_of_two = Direction::up;  ///< For float8_e8m0fnu.
};

/// ONNX's Cast, to any type.
Expr convert(const Expr& x, DataType to, Rounding rounding = {});

}  // namespace tenon::onnx
