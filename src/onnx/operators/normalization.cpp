#include "onnx/operators/normalization.h"

#include "onnx/operators/families.h"
#include "onnx/operators/window.h"

namespace tenon::onnx {
namespace {

constexpr double kDefaultEpsilon = 1e-5F;

Expr variance_of(const Expr& deviation, const Axes& axes) {
  return (deviation * deviation).reduce(Reduction::mean, axes);
}

template <bool centered>
Results layer_norm(Call& call) {
  const Expr x = call[0];
  const int axis = call.axis(x.rank(), -1);
  const double epsilon = call.real("epsilon", kDefaultEpsilon);
  const Expr y = normalize(x, axis, epsilon, centered, call[1], call.optional(2));
  if (!call.wants(1) && !call.wants(2)) return y;
  const DataType stash = call.type("stash_type", DataType::float32);
  const auto [mean, inverse_deviation] = statistics_of(x, axis, epsilon, centered);
  if (!centered) return {y, inverse_deviation.cast(stash)};
  return {y, mean.cast(stash), inverse_deviation.cast(stash)};
}

Results instance_norm(Call& call) {
  const Expr x = call[0];
  const auto per_channel = [&](int input) { return call[input].along(1, x.rank()); };
  return normalize(x, 2, call.real("epsilon", kDefaultEpsilon), true, per_channel(1), per_channel(2));
}

Results group_norm(Call& call) {
  const Expr x = call[0];
  const int64_t groups = call.positive("num_groups");
  // Before opset 21 there is one scale and one bias for each group.
  const auto per_channel = [&](int input) {
    return call.peek(input).size() == groups ? call[input].flat().repeat(0, ir::floor_div(x.dim(1), groups))
                                             : call[input];
  };
  return normalize_groups(x, groups, call.real("epsilon", kDefaultEpsilon), per_channel(1), per_channel(2));
}

Results batch_norm(Call& call) {
  const Expr x = call[0];
  const DataType wide = ir::register_type(x.type());
  const auto per_channel = [&](int input) {
    const Expr values = call[input].cast(wide);
    return values.rank() == 1 && x.rank() > 1 ? values.along(1, x.rank()) : values;
  };
  Expr mean = per_channel(3);
  Expr variance = per_channel(4);
  Results results = {Datum()};
  if (call.flag("training_mode")) {
    Axes others = axis_range(2, x.rank());
    others.push_back(0);
    mean = x.widened().reduce(Reduction::mean, others);
    variance = variance_of(x.widened() - mean, others);
    const double momentum = call.real("momentum", 0.9F);
    for (const auto& [input, current] : {std::pair(3, mean), std::pair(4, variance)}) {
      results.emplace_back(
          (per_channel(input) * momentum + current * (1 - momentum)).flat().cast(call.peek(input).type()));
    }
  }
  const Expr factor = per_channel(1) / sqrt(variance + call.real("epsilon", kDefaultEpsilon));
  results[0] = x * factor.cast(x.type()) + (per_channel(2) - mean * factor).cast(x.type());
  return results;
}

Results local_response_norm(Call& call) {
  const Expr x = call[0].widened();
  const int64_t size = call.positive("size");
  const Shape rows = {x.dim(1), ir::product(spatial_shape(x))};
  const Expr squares = (x * x).reshape(joined({x.dim(0), 1}, rows));
  const ir::Window window{{size, 1}, {1, 1}, {1, 1}, {(size - 1) / 2, 0}, {size / 2, 0}};
  const Expr sums =
      x.with(call.builder().pool(squares.value(), {Reduction::sum, window}, rows)).reshape(x.shape());
  const Expr base = sums * (call.real("alpha", 1e-4) / static_cast<double>(size)) + call.real("bias", 1);
  return (x / apply(ScalarOp::pow, base, call.real("beta", 0.75))).cast(call.peek(0).type());
}

Results lp_norm(Call& call) {
  const Expr x = call[0].widened();
  const int axis = call.axis(x.rank(), -1);
  const int64_t p = call.integer("p", 2);
  check(p == 1 || p == 2, "p must be 1 or 2, but it is {}", p);
  const Expr norm = p == 1 ? abs(x).sum({axis}) : sqrt((x * x).sum({axis}));
  return where(equal(norm, 0), 0, x / norm).cast(call.peek(0).type());
}

Results mean_variance_norm(Call& call) {
  const Expr x = call[0].widened();
  Axes axes;
  for (const int64_t axis : call.integers("axes", Dims{0, 2, 3}))
    axes.push_back(resolve_axis(axis, x.rank()));
  const Expr deviation = x - x.reduce(Reduction::mean, axes);
  return (deviation / (sqrt(variance_of(deviation, axes)) + 1e-9)).cast(call.peek(0).type());
}

constexpr Operator kOperators[] = {
    {"BatchNormalization", batch_norm},
    {"GroupNormalization", group_norm},
    {"InstanceNormalization", instance_norm},
    {"LRN", local_response_norm},
    {"LayerNormalization", layer_norm<true>},
    {"LpNormalization", lp_norm},
    {"MeanVarianceNormalization", mean_variance_norm},
    {"RMSNormalization", layer_norm<false>},
    {"SimplifiedLayerNormalization", layer_norm<false>, "ONNX Runtime's name for RMSNormalization."},
};

}  // namespace

Expr normalize(const Expr& x, int axis, double epsilon, bool centered, const Expr& scale, const Expr& bias) {
  Expr y = x.with(x.builder().norm(x.value(), x.rank() - resolve_axis(axis, x.rank()), epsilon, centered));
  if (scale) y = y.cast(scale.type()) * scale.broadcast(x.shape());
  return bias ? y + bias.broadcast(x.shape()) : y;
}

Expr normalize_groups(const Expr& x, const Extent& groups, double epsilon, const Expr& scale,
                      const Expr& bias) {
  const Expr grouped = x.split_axis(1, {groups, ir::floor_div(x.dim(1), groups)});
  const auto per_channel = [&](const Expr& values) {
    return values.cast(x.type()).reshape(joined(part_of(grouped.shape(), 1, 3), Shape(x.rank() - 2, 1)));
  };
  return normalize(grouped, 2, epsilon, true, per_channel(scale), per_channel(bias)).reshape(x.shape());
}

std::pair<Expr, Expr> statistics_of(const Expr& x, int axis, double epsilon, bool centered) {
  const Axes axes = axis_range(resolve_axis(axis, x.rank()), x.rank());
  const Expr mean =
      (centered ? x.widened() : x.widened().like(0).broadcast(x.shape())).reduce(Reduction::mean, axes);
  return {mean, 1 / sqrt(variance_of(x.widened() - mean, axes) + epsilon)};
}

OperatorFamily normalization_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
