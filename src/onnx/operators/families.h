#pragma once

#include "onnx/operators.h"

namespace tenon::onnx {

/// X(name): operators/name.cpp defines `name_operators()`.
// clang-format off
#define TENON_OPERATOR_FAMILIES(X) \
  X(activations) X(attention) X(control_flow) X(convolution) X(einsum) X(elementwise) X(generators) X(indexing) \
  X(linear) X(losses) X(microsoft_attention) X(microsoft_fused) X(microsoft_quantized) \
  X(normalization) X(pooling) X(quantization) X(random) X(recurrent) X(reductions) X(resize) \
  X(sampling) X(selection) X(sequences) X(shapes) X(signal) X(slicing) X(text)
// clang-format on

#define TENON_DECLARE_FAMILY(name) OperatorFamily name##_operators();
TENON_OPERATOR_FAMILIES(TENON_DECLARE_FAMILY)
#undef TENON_DECLARE_FAMILY

}  // namespace tenon::onnx
