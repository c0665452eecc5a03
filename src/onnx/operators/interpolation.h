#pragma once

#include "onnx/expr.h"

namespace tenon::onnx {

/// One of the neighbours that a sample on one axis is mixed from. Both are floating; an absent weight is 1.
struct Neighbour {
  Expr position;
  Expr weight;
};
using Neighbours = std::vector<Neighbour>;

Expr linear_weight(const Expr& distance);
/// Keys' cubic kernel with the coefficient `a`.
Expr cubic_weight(const Expr& distance, double a);
Neighbours linear_neighbours(const Expr& coordinate);
Neighbours cubic_neighbours(const Expr& coordinate, double a);

/// A floating position as an index inside an axis.
Expr index_inside(const Expr& position, const Extent& length);

/// Sums the elements of `x` over every combination of neighbours on its last axes, for which positions
/// outside count as 0. Its other axes are the first ones of `shape`, which positions and weights broadcast
/// to.
Expr interpolate(const Expr& x, const std::vector<Neighbours>& axes, const Shape& shape,
                 ScalarOp combine = ScalarOp::add);

}  // namespace tenon::onnx
