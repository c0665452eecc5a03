#pragma once

#include "onnx/operators.h"

namespace tenon::onnx {

/// X(name): operators/name.cpp defines `name_operators()`.
// clang-format off
#define TENON_OPERATOR_FAMILIES(X) \
  X(activations) X(attention) X(convolution) X(einsum) X(elementwise) X(generators) X(indexing) \
  X(linear) \
  X(normalization) X(pooling) X(reductions) X(resize) \
  X(shapes) X(slicing)
// clang-format on

#define TENON_DECLARE_FAMILY(name) OperatorFamily name##_operators();
TENON_OPERATOR_FAMILIES(TENON_DECLARE_FAMILY)
#undef TENON_DECLARE_FAMILY

}  // namespace tenon::onnx
