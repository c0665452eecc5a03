#pragma once

#include "onnx/operators.h"

namespace tenon::onnx {

/// Normalises the axes from `axis` on. `scale` and `bias` may be absent.
Expr normalize(const Expr& x, int axis, double epsilon, bool centered, const Expr& scale, const Expr& bias);
/// Normalises each group of channels of [N, C, ...], with a scale and a bias for each channel.
Expr normalize_groups(const Expr& x, const Extent& groups, double epsilon, const Expr& scale,
                      const Expr& bias);
/// The mean (0 unless `centered`) and the inverse of the standard deviation, in float32 or wider.
std::pair<Expr, Expr> statistics_of(const Expr& x, int axis, double epsilon, bool centered);

}  // namespace tenon::onnx
