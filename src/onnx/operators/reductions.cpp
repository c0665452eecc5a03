#include "onnx/operators/axes.h"
#include "onnx/operators/families.h"

namespace tenon::onnx {
namespace {

/// Reduces `axes` and keeps them.
using Formula = Expr (*)(const Expr& x, const Axes& axes);

template <Reduction kind>
Expr plain(const Expr& x, const Axes& axes) {
  return (x.type() == DataType::boolean ? x.cast(DataType::uint8) : x).reduce(kind, axes);
}

Expr sum_of_magnitudes(const Expr& x, const Axes& axes) { return abs(x).sum(axes); }
Expr sum_of_squares(const Expr& x, const Axes& axes) { return (x.widened() * x.widened()).sum(axes); }
Expr euclidean_norm(const Expr& x, const Axes& axes) { return sqrt(sum_of_squares(x.floating(), axes)); }
Expr log_sum(const Expr& x, const Axes& axes) { return log(x.floating().sum(axes)); }

Expr log_sum_exp(const Expr& input, const Axes& axes) {
  const Expr x = input.floating();
  const Expr largest = x.reduce(Reduction::max, axes);
  const Expr shift = where(apply(ScalarOp::is_inf, largest), 0, largest);
  return log_sum(exp(x - shift), axes) + shift;
}

/// Splits each axis in two, one of which has extent 1, and always reduces the second.
Expr reduce_run_time_axes(Formula formula, const Expr& x, const AxisList& axes) {
  Shape pairs;
  Shape kept;
  Axes seconds;
  for (int axis = 0; axis < x.rank(); ++axis) {
    kept.push_back(ir::select(axes.has(axis), 1, x.dim(axis)));
    pairs.insert(pairs.end(), {kept.back(), ir::select(axes.has(axis), x.dim(axis), 1)});
    seconds.push_back(2 * axis + 1);
  }
  return formula(x.reshape(pairs), seconds).reshape(kept);
}

Expr reduce_with(Formula formula, Call& call) {
  const Expr x = call[0];
  std::optional<Extents> given = call.list("axes", 1);
  if (given && given->empty()) given.reset();
  const AxisList axes =
      axes_or_first(call.builder(), given, call.flag("noop_with_empty_axes") ? 0 : x.rank(), x.rank());
  const std::optional<Axes> fixed = axes.fixed();
  const Expr result = (fixed ? formula(x, *fixed) : reduce_run_time_axes(formula, x, axes)).cast(x.type());
  return call.flag("keepdims", true) ? result : result.reshape(axes.removed_from(x.shape()));
}

template <Formula formula>
Results reduce(Call& call) {
  return reduce_with(formula, call);
}

template <bool largest>
Results arg_reduce(Call& call) {
  const Expr x = call[0];
  const int axis = call.axis(x.rank(), 0);
  const Expr result =
      x.with(call.builder().arg_reduce(x.value(), {axis, largest, call.flag("select_last_index")}));
  return call.flag("keepdims", true) ? result : result.squeeze(axis);
}

template <Reduction kind>
Results cumulative(Call& call) {
  const Expr input = call[0];
  const AxisList chosen(call.builder(), {call.extent(1)}, input.rank());
  const std::optional<Axes> fixed = chosen.fixed();
  const int axis = fixed ? fixed->front() : 1;
  Expr x = fixed ? input : input.reshape(chosen.around(input.shape()));
  if (call.flag("reverse")) x = x.reversed(axis);
  if (call.flag("exclusive"))
    x = x.pad(axis, 1, 0, kind == Reduction::sum ? 0 : 1).slice(axis, 0, x.dim(axis));
  x = x.with(call.builder().scan(x.value(), {kind, axis}));
  return (call.flag("reverse") ? x.reversed(axis) : x).reshape(input.shape());
}

constexpr Operator kOperators[] = {
    {"ArgMax", arg_reduce<true>},
    {"ArgMin", arg_reduce<false>},
    {"CumProd", cumulative<Reduction::product>},
    {"CumSum", cumulative<Reduction::sum>},
    {"ReduceL1", reduce<sum_of_magnitudes>},
    {"ReduceL2", reduce<euclidean_norm>},
    {"ReduceLogSum", reduce<log_sum>},
    {"ReduceLogSumExp", reduce<log_sum_exp>},
    {"ReduceMax", reduce<plain<Reduction::max>>},
    {"ReduceMean", reduce<plain<Reduction::mean>>},
    {"ReduceMin", reduce<plain<Reduction::min>>},
    {"ReduceProd", reduce<plain<Reduction::product>>},
    {"ReduceSum", reduce<plain<Reduction::sum>>},
    {"ReduceSumSquare", reduce<sum_of_squares>},
};

}  // namespace

OperatorFamily reductions_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
