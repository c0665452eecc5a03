#pragma once

#include "onnx/expr.h"

namespace tenon::onnx {

/// The reverse of Expr::take_along; the indices are broadcast to the updates.
Expr put_along(const Expr& data, int axis, const Expr& indices, const Expr& updates,
               std::optional<Reduction> combine = {});

}  // namespace tenon::onnx
