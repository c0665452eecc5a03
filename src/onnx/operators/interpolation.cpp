#include "onnx/operators/interpolation.h"

#include "onnx/limits.h"

namespace tenon::onnx {
namespace {

Expr mix_from(const Expr& x, const std::vector<Neighbours>& axes, const Shape& shape, ScalarOp combine,
              Exprs& indices) {
  const int leading = x.rank() - static_cast<int>(axes.size());
  const size_t axis = indices.size();
  if (axis == axes.size()) {
    Axes sources = axis_range(0, leading);
    sources.resize(x.rank(), -1);
    return x.gather(indices, sources, shape);
  }
  const Extent& length = x.dim(leading + static_cast<int>(axis));
  Expr total;
  for (const auto& [position, weight] : axes[axis]) {
    indices.push_back(index_inside(position, length));
    const Expr value = mix_from(x, axes, shape, combine, indices);
    indices.pop_back();
    const Expr term =
        where((position >= 0) & (position < length), weight ? value.cast(weight.type()) * weight : value, 0);
    total = total ? apply(combine, total, term) : term;
  }
  return total;
}

}  // namespace

Expr linear_weight(const Expr& distance) { return maximum(1 - abs(distance), 0); }

Expr cubic_weight(const Expr& distance, double a) {
  const Expr d = abs(distance);
  return where(d < 1, (d * (a + 2) - (a + 3)) * d * d + 1, where(d < 2, (((d - 5) * d + 8) * d - 4) * a, 0));
}

Neighbours linear_neighbours(const Expr& coordinate) {
  const Expr below = floor(coordinate);
  const Expr fraction = coordinate - below;
  return {{below, 1 - fraction}, {below + 1, fraction}};
}

Neighbours cubic_neighbours(const Expr& coordinate, double a) {
  const Expr below = floor(coordinate);
  Neighbours neighbours;
  for (int offset = -1; offset <= 2; ++offset) {
    neighbours.push_back({below + offset, cubic_weight(coordinate - below - offset, a)});
  }
  return neighbours;
}

Expr index_inside(const Expr& position, const Extent& length) {
  return clamp(position.cast(DataType::int32), 0, length - 1);
}

Expr interpolate(const Expr& x, const std::vector<Neighbours>& axes, const Shape& shape, ScalarOp combine) {
  int64_t corners = 1;
  for (const Neighbours& neighbours : axes) {
    corners *= std::ssize(neighbours);
    if (corners > kMaxUnrolled)
      fail(Status::not_supported, "cannot interpolate over {} axes at once", axes.size());
  }
  Exprs indices;
  return mix_from(x, axes, shape, combine, indices);
}

}  // namespace tenon::onnx
