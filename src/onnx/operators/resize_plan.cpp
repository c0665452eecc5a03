#include "onnx/operators/resize_plan.h"

#include <cmath>

namespace tenon::onnx {
namespace {

constexpr int kSizesInput = 3;

Expr real(Call& call, const Term& number) { return scalar(call.builder(), DataType::float32, number); }

void set_scale(Call& call, int input, const Expr& scale, std::optional<double> known, ResizedAxis& axis) {
  axis.scale = scale;
  axis.exact_output = scale * axis.input;
  if (known) check(*known > 0 && *known < INT32_MAX, "the scale {} must be positive and under 2^31", *known);
  // A short binary fraction multiplies exactly, so the extent stays a formula.
  constexpr int64_t kDenominator = 256;
  if (known && std::floor(*known * kDenominator) == *known * kDenominator) {
    axis.output = ir::floor_div(axis.input * static_cast<int64_t>(*known * kDenominator), kDenominator);
    if (std::floor(*known) == *known) axis.whole_factor = static_cast<int64_t>(*known);
  } else {
    axis.output = ir::max(call.extents(axis.exact_output.cast(DataType::int64), {input})[0], 0);
  }
}

void follow_scales(Call& call, std::vector<ResizedAxis>& axes) {
  const int input = call.opset() < 11 ? 1 : 2;
  const std::vector<float> listed = call.reals("scales");
  const Expr scales = call.has("scales") ? constant(call.builder(), Tensor::of({std::ssize(listed)}, listed))
                                         : call.peek(input).cast(DataType::float32);
  const auto known =
      call.has("scales") ? std::vector<double>(listed.begin(), listed.end()) : call.known(input);
  call.require_shape(scales, {std::ssize(axes)}, "the scales");
  for (ResizedAxis& axis : axes) {
    set_scale(call, input, scales.at(0, axis.index),
              known ? std::optional(known->at(axis.index)) : std::nullopt, axis);
  }
}

void follow_sizes(Call& call, std::vector<ResizedAxis>& axes) {
  const Extents sizes = call.sizes(kSizesInput);
  check(sizes.size() == axes.size(), "there are {} sizes for {} axes", sizes.size(), axes.size());
  const std::string_view policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  Expr common;
  for (ResizedAxis& axis : axes) {
    axis.output = sizes[axis.index];
    axis.exact_output = real(call, axis.output);
    axis.scale = axis.exact_output / axis.input;
    const std::optional<int64_t> factor = ir::floor_div(axis.output, axis.input).constant();
    if (axis.output == axis.input) axis.whole_factor = 1;
    if (factor && *factor > 0 && axis.input * *factor == axis.output) axis.whole_factor = factor;
    if (policy != "stretch")
      common = common ? apply(policy == "not_larger" ? ScalarOp::min : ScalarOp::max, common, axis.scale)
                      : axis.scale;
  }
  if (!common) return;
  for (ResizedAxis& axis : axes) {
    axis.scale = common;
    axis.exact_output = common * axis.input;
    axis.output = ir::max(call.extents((axis.exact_output + 0.5).cast(DataType::int64), {kSizesInput})[0], 0);
    axis.whole_factor.reset();
  }
}

}  // namespace

std::vector<ResizedAxis> resized_axes(Call& call) {
  const Expr x = call.peek(0);
  const Axes all = axis_range(0, x.rank());
  std::vector<ResizedAxis> axes;
  for (const int64_t named : call.integers("axes", Dims(all.begin(), all.end()))) {
    const int axis = resolve_axis(named, x.rank());
    for (const ResizedAxis& earlier : axes) check(earlier.axis != axis, "axis {} is named twice", axis);
    axes.push_back({.axis = axis, .input = x.dim(axis), .index = static_cast<int>(axes.size())});
  }
  if (call.has(kSizesInput) && call.peek(kSizesInput).size() != 0) {
    follow_sizes(call, axes);
  } else {
    follow_scales(call, axes);
  }
  return axes;
}

}  // namespace tenon::onnx
