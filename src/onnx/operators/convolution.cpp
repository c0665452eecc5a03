#include "onnx/operators/families.h"
#include "onnx/operators/indexing.h"
#include "onnx/operators/interpolation.h"
#include "onnx/operators/quantization.h"
#include "onnx/operators/window.h"

namespace tenon::onnx {
namespace {

Results conv(Call& call) {
  const Expr on_codes = conv_on_codes(call);
  return add_channel_bias(on_codes ? on_codes : convolve(call, call[0], call[1]), call.optional(2));
}

Results conv_transpose(Call& call) {
  const Expr x = call[0];
  const Shape input = spatial_shape(x);
  const int rank = static_cast<int>(input.size());
  Sliding sliding = read_window(call, filter_size(call[1]), input);
  ir::Window& window = sliding.window;
  const Dims extra = call.integers("output_padding", Dims(rank, 0));
  const Dims stated = call.integers("output_shape", Dims());
  check(std::ssize(extra) == rank && (stated.empty() || std::ssize(stated) >= rank),
        "output_padding and output_shape must match the {} spatial axes of {}", rank, x.shape());
  const std::string_view mode = call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
  Shape output;
  for (int axis = 0; axis < rank; ++axis) {
    const Extent full = (input[axis] - 1) * window.strides[axis] + sliding.reach(axis) + extra[axis];
    Extent& before = window.pads_before[axis];
    Extent& after = window.pads_after[axis];
    if (stated.empty() && !mode.starts_with("SAME")) {
      output.push_back(full - before - after);
    } else {
      output.push_back(stated.empty() ? input[axis] * window.strides[axis]
                                      : stated[stated.size() - rank + axis]);
      const Extent total = ir::max(full - output.back(), 0);
      before = mode == "SAME_UPPER" ? ir::floor_div(total, 2) : ir::ceil_div(total, 2);
      after = total - before;
    }
    call.builder().require(ir::is_less(-1, output.back()), "the pads leave no output for the input {}",
                           {x.shape()});
  }
  const Expr y = x.with(
      call.builder().conv_transpose(x.value(), call[1].value(), window, call.positive("group", 1), output));
  return add_channel_bias(y, call.optional(2));
}

/// Samples a column for each place, as [batch, channels, taps, places], and multiplies by the filter.
Results deformable_conv(Call& call) {
  const Expr x = call[0].widened();
  const Expr filter = call[1];
  const Sliding sliding = slide_window(call, filter_size(filter), spatial_shape(x));
  const int64_t groups = call.positive("group", 1);
  const int64_t offset_groups = call.positive("offset_group", 1);
  const Extent& batch = x.dim(0);
  const Extent taps = ir::product(sliding.size);
  const Extent places = ir::product(sliding.output);

  const Expr offsets = call[2].widened().reshape({batch, offset_groups, 1, taps, sliding.rank(), places});
  const Exprs starts = taps_of(call.builder(), sliding).coordinates;
  std::vector<Neighbours> axes;
  for (int axis = 0; axis < sliding.rank(); ++axis) {
    axes.push_back(linear_neighbours(offsets.at(4, axis) + starts[axis].transposed().cast(x.type())));
  }
  const Extent shared = ir::floor_div(x.dim(1), offset_groups);
  Expr columns = interpolate(x.split_axis(1, {offset_groups, shared}), axes,
                             {batch, offset_groups, shared, taps, places});
  if (call.has(4)) columns = columns * call[4].widened().reshape({batch, offset_groups, 1, taps, places});

  const Extent depth = filter.dim(1) * taps;
  const Expr y = matmul(filter.reshape({groups, ir::floor_div(filter.dim(0), groups), depth}),
                        columns.cast(filter.type()).reshape({batch, groups, depth, places}));
  return add_channel_bias(y.reshape(joined({batch, filter.dim(0)}, sliding.output)), call.optional(3));
}

Results columns_to_image(Call& call) {
  const Expr columns = call[0];
  const Shape image = call.sizes(1);
  const Shape block = call.sizes(2);
  const Sliding sliding = slide_window(call, block, image);
  const Taps taps = taps_of(call.builder(), sliding);
  const Shape planes = {columns.dim(0), ir::floor_div(columns.dim(1), ir::product(block))};
  const Expr values = columns.reshape(joined(planes, {ir::product(block), ir::product(sliding.output)}));
  const Expr zeros = columns.like(0).broadcast(joined(planes, {ir::product(image)}));
  return put_along(zeros, 2, taps.positions.transposed().flat(),
                   where(taps.is_inside.transposed(), values, 0).merge_axes(2, 2), Reduction::sum)
      .split_axis(2, image);
}

constexpr Operator kOperators[] = {
    {"Col2Im", columns_to_image},
    {"Conv", conv, "The filter's spatial extents must be fixed."},
    {"ConvTranspose", conv_transpose, "The filter's spatial extents must be fixed."},
    {"DeformConv", deformable_conv},
};

}  // namespace

OperatorFamily convolution_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
