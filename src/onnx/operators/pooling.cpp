#include "onnx/operators/families.h"
#include "onnx/operators/indexing.h"
#include "onnx/operators/window.h"

namespace tenon::onnx {
namespace {

Expr pool_globally(const Call& /*call*/, const Expr& x, Reduction kind) {
  return x.reduce(kind, axis_range(2, x.rank()));
}

/// The position in the whole input of each window's first maximum.
Expr positions_of_maxima(const Call& call, const Expr& x, const Expr& maxima) {
  const Sliding sliding = slide_window(call, kernel_shape(call), spatial_shape(x));
  const Taps taps = taps_of(call.builder(), sliding);
  const Expr planes = x.merge_axes(2, sliding.rank()).merge_axes(0, 2);
  const Expr values = planes.take(1, taps.positions);
  const Expr wanted = maxima.reshape({values.dim(0), values.dim(1), 1});
  const Expr is_maximum = (equal(values, wanted) | ~equal(values, values)) & taps.is_inside;
  const Expr tap = x.with(call.builder().arg_reduce(is_maximum.cast(DataType::uint8).value(), {2}));
  Expr positions = taps.positions;
  if (call.flag("storage_order")) {
    positions = positions.like(0);
    for (int axis = sliding.rank() - 1; axis >= 0; --axis)
      positions = positions * sliding.input[axis] + taps.coordinates[axis];
  }
  return (positions.broadcast(values.shape()).take_along(2, tap) + tap.positions(0) * planes.dim(1))
      .reshape(maxima.shape());
}

Results max_pool(Call& call) {
  const Expr maxima = pool(call, call[0], Reduction::max);
  if (!call.wants(1)) return maxima;
  return {maxima, positions_of_maxima(call, call[0], maxima)};
}

template <Expr (*pooling)(const Call&, const Expr&, Reduction)>
Results norm_pool(Call& call) {
  const Expr x = call[0];
  const auto p = static_cast<double>(call.positive("p", 2));
  const Expr sums = pooling(call, apply(ScalarOp::pow, abs(x.widened()), p), Reduction::sum);
  return apply(ScalarOp::pow, sums, 1 / p).cast(x.type());
}

Results max_unpool(Call& call) {
  const Expr x = call[0];
  const Sliding sliding = read_window(call, kernel_shape(call), spatial_shape(x));
  const ir::Window& window = sliding.window;
  Shape shape = part_of(x.shape(), 0, 2);
  for (int axis = 0; axis < sliding.rank(); ++axis) {
    shape.push_back(ir::max((sliding.input[axis] - 1) * window.strides[axis] + sliding.size[axis] -
                                window.pads_before[axis] - window.pads_after[axis],
                            0));
  }
  Expr y = put_along(x.like(0).broadcast({ir::product(shape)}), 0, call[1].flat(), x.flat()).reshape(shape);
  if (!call.has(2)) return y;
  const Shape stated = call.sizes(2);
  check(stated.size() == shape.size(), "output_shape {} must have rank {}", stated, shape.size());
  for (int axis = 0; axis < y.rank(); ++axis) {
    const Extent kept = ir::min(shape[axis], stated[axis]);
    y = y.slice(axis, 0, kept).pad(axis, 0, stated[axis] - kept, 0);
  }
  return y;
}

constexpr Operator kOperators[] = {
    {"AveragePool", [](Call& call) -> Results { return pool(call, call[0], Reduction::mean); }},
    {"GlobalAveragePool",
     [](Call& call) -> Results { return pool_globally(call, call[0], Reduction::mean); }},
    {"GlobalLpPool", norm_pool<pool_globally>},
    {"GlobalMaxPool", [](Call& call) -> Results { return pool_globally(call, call[0], Reduction::max); }},
    {"LpPool", norm_pool<pool>},
    {"MaxPool", max_pool},
    {"MaxUnpool", max_unpool,
     "As in ONNX's reference, indices count in the inferred shape, and `output_shape` then pads it."},
};

}  // namespace

OperatorFamily pooling_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
