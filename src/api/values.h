#pragma once

#include "tenon/tensor.h"

namespace tenon::api {

/// Rounds each value to the type, which must be a standard one or bfloat16.
Tensor from_doubles(DataType type, Dims shape, const std::vector<double>& values);
/// Whether there is no NaN and no infinity.
bool is_finite(const Tensor& tensor);
bool are_identical(const Tensor& a, const Tensor& b);

}  // namespace tenon::api
