#include "onnx/operators/window.h"

namespace tenon::onnx {
namespace {

void check_list(const Dims& values, size_t count, int64_t lowest, std::string_view name) {
  check(values.size() == count, "{} {} must have {} elements", name, values, count);
  for (const int64_t value : values) {
    check(value >= lowest && value <= INT32_MAX, "{} {} must lie between {} and 2^31", name, values, lowest);
  }
}

}  // namespace

Shape spatial_shape(const Expr& x) {
  check(x.rank() >= 3, "shape {} must have a batch, channels and a spatial axis", x.shape());
  return part_of(x.shape(), 2, x.rank());
}

Sliding read_window(const Call& call, const Shape& size, const Shape& input) {
  check(size.size() == input.size(), "window {} does not match the spatial extents {}", size, input);
  const size_t rank = size.size();
  const auto list = [&](std::string_view name, size_t count, int64_t lowest) {
    Dims values = call.integers(name, Dims());
    if (values.empty()) values.assign(count, lowest);
    check_list(values, count, lowest, name);
    return values;
  };
  const Dims fixed_size = ir::constant_dims(size).value_or(Dims());
  check_list(fixed_size, fixed_size.size(), 1, "the window");
  const Dims pads = list("pads", 2 * rank, 0);
  const auto middle = pads.begin() + std::ssize(size);
  return {{fixed_size,
           list("strides", rank, 1),
           list("dilations", rank, 1),
           {pads.begin(), middle},
           {middle, pads.end()}},
          size,
          input};
}

Sliding slide_window(const Call& call, const Shape& size, const Shape& input) {
  Sliding sliding = read_window(call, size, input);
  ir::Window& window = sliding.window;
  const std::string_view mode = call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
  for (int axis = 0; axis < sliding.rank(); ++axis) {
    const int64_t stride = window.strides[axis];
    const Extent reach = sliding.reach(axis);
    Extent& before = window.pads_before[axis];
    Extent& after = window.pads_after[axis];
    if (mode.starts_with("SAME")) {
      sliding.output.push_back(ir::ceil_div(input[axis], stride));
      const Extent total = ir::max((sliding.output.back() - 1) * stride + reach - input[axis], 0);
      before = mode == "SAME_UPPER" ? ir::floor_div(total, 2) : ir::ceil_div(total, 2);
      after = total - before;
      continue;
    }
    if (mode == "VALID") before = after = 0;
    const Extent slack = input[axis] + before + after - reach;
    // In ceiling mode the last window must still start before the input ends.
    const Extent places = call.flag("ceil_mode") ? ir::min(ir::ceil_div(slack, stride) + 1,
                                                           ir::ceil_div(input[axis] + before, stride))
                                                 : ir::floor_div(slack, stride) + 1;
    call.builder().require(ir::is_less(-1, places), "the window {} is larger than the padded input {}",
                           {size, input});
    sliding.output.push_back(places);
  }
  return sliding;
}

Taps taps_of(ir::Builder& builder, const Sliding& sliding) {
  const ir::Window& window = sliding.window;
  const int rank = sliding.rank();
  const Shape grid = joined(sliding.output, sliding.size);
  Taps taps{{}, scalar(builder, DataType::boolean, 1), scalar(builder, DataType::int64, 0)};
  for (int axis = 0; axis < rank; ++axis) {
    const Expr start = iota(builder, grid[axis]) * window.strides[axis] - window.pads_before[axis];
    const Expr offset = iota(builder, grid[rank + axis]) * window.dilations[axis];
    const Expr coordinate = (start.along(axis, 2 * rank) + offset.along(rank + axis, 2 * rank))
                                .broadcast(grid)
                                .merge_axes(0, rank)
                                .merge_axes(1, rank);
    const Expr inside = clamp(coordinate, 0, sliding.input[axis] - 1);
    taps.coordinates.push_back(coordinate);
    taps.is_inside = taps.is_inside & equal(coordinate, inside);
    taps.positions = taps.positions * sliding.input[axis] + inside;
  }
  return taps;
}

Expr convolve(const Call& call, const Expr& x, const Expr& filter) {
  const Sliding sliding = slide_window(call, filter_size(filter), spatial_shape(x));
  return x.with(call.builder().conv(x.value(), filter.value(), sliding.window, call.positive("group", 1)));
}

Expr pool(const Call& call, const Expr& x, Reduction kind) {
  const Sliding sliding = slide_window(call, kernel_shape(call), spatial_shape(x));
  return x.with(
      call.builder().pool(x.value(), {kind, sliding.window, call.flag("count_include_pad")}, sliding.output));
}

Shape kernel_shape(const Call& call) { return ir::shape_of(call.integers("kernel_shape")); }

Shape filter_size(const Expr& filter) {
  Shape size;
  for (int axis = 2; axis < filter.rank(); ++axis) size.emplace_back(filter.fixed_dim(axis));
  return size;
}

Expr add_channel_bias(const Expr& x, const Expr& bias) {
  return bias ? x + bias.reshape({x.dim(1)}).along(1, x.rank()) : x;
}

}  // namespace tenon::onnx
