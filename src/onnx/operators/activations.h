#pragma once

#include "onnx/expr.h"

namespace tenon::onnx {

/// A function of one tensor and up to two parameters. Operators, recurrent layers and fused operators all
/// name them.
struct Activation {
  std::string_view name;
  Expr (*formula)(const Expr& x, double alpha, double beta);
  int parameter_count = 0;
  double alpha = 0;
  double beta = 0;

  /// 16-bit floats are rounded once, at the end.
  Expr operator()(const Expr& x) const {
    return formula(parameter_count > 0 ? x.widened() : x, alpha, beta).cast(x.type());
  }
};

/// With its default parameters.
Activation activation_named(std::string_view name);

}  // namespace tenon::onnx
