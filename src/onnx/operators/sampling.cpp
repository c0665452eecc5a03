#include <cmath>

#include "onnx/operators/families.h"
#include "onnx/operators/interpolation.h"
#include "onnx/operators/window.h"

namespace tenon::onnx {
namespace {

/// Folds a coordinate back and forth into [low, high].
Expr reflect(const Expr& x, const Expr& low, const Expr& high) {
  const Expr period = (high - low) * 2;
  const Expr phase = abs(x - low) % period;
  return where(period > 0, minimum(phase, period - phase), 0) + low;
}

Results grid_sample(Call& call) {
  const Expr x = call[0];
  const Expr grid = call[1].widened();
  const Shape input = spatial_shape(x);
  const int rank = static_cast<int>(input.size());
  const Shape output = part_of(grid.shape(), 1, grid.rank() - 1);
  check(output.size() == input.size(), "the grid {} must have the rank of the input {}", grid.shape(),
        x.shape());
  call.require_shape(grid, joined(joined({x.dim(0)}, output), {rank}), "the grid");
  const std::string_view mode = call.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  const std::string_view padding = call.choice("padding_mode", {"zeros", "border", "reflection"});
  const double margin = call.flag("align_corners") ? 0 : 0.5;

  std::vector<Neighbours> axes;
  for (int axis = 0; axis < rank; ++axis) {
    const Expr low = grid.like(-margin);
    const Expr high = grid.like(input[axis] - 1) + margin;
    const auto padded = [&](const Expr& position) {
      if (padding == "zeros") return position;
      return clamp(padding == "border" ? position : reflect(position, low, high), 0, input[axis] - 1);
    };
    const Expr coordinate = (grid.at(-1, rank - 1 - axis).unsqueeze(1) + 1) * (high - low) / 2 + low;
    if (mode == "nearest") {
      axes.push_back({{round(padded(coordinate)), {}}});
    } else if (mode.ends_with("linear")) {
      axes.push_back(linear_neighbours(padded(coordinate)));
    } else {
      for (Neighbour& each : axes.emplace_back(cubic_neighbours(coordinate, -0.75)))
        each.position = padded(each.position);
    }
  }
  return interpolate(x, axes, joined(part_of(x.shape(), 0, 2), output)).cast(x.type());
}

Results affine_grid(Call& call) {
  const Expr theta = call[0].widened();
  const Shape size = call.sizes(1);
  const Shape places = part_of(size, 2, static_cast<int>(size.size()));
  const int rank = static_cast<int>(places.size());
  call.require_shape(theta, {size[0], rank, rank + 1}, "theta");
  Exprs coordinates;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const Extent span = call.flag("align_corners") ? ir::max(places[axis] - 1, 1) : places[axis];
    const Expr doubled = iota(call.builder(), places[axis]).cast(theta.type()) * 2;
    coordinates.push_back(((call.flag("align_corners") ? doubled : doubled + 1) / span - 1)
                              .along(axis, rank)
                              .broadcast(places));
  }
  coordinates.push_back(theta.like(1).broadcast(places));
  return matmul(stack(coordinates, -1).merge_axes(0, rank), theta.transposed())
      .split_axis(1, places)
      .cast(call.peek(0).type());
}

/// Regions are sampled as [channels, regions, row bins, column bins, row samples, column samples].
constexpr int kSampledRank = 6;

Expr counting(const Expr& like, const Extent& count, int axis) {
  return iota(like.builder(), count).cast(like.type()).along(axis, kSampledRank);
}

Extent largest_count(Call& call, const Expr& counts) {
  return call.count(maximum(counts.flat().cast(DataType::int64).reduce(Reduction::max, {0}), 1), 1);
}

Expr by_region(const Expr& samples) { return samples.squeeze(5).squeeze(4).move_axis(1, 0); }

Results roi_align(Call& call) {
  const Expr x = call[0];
  check(x.rank() == 4, "the input must have rank 4, but its shape is {}", x.shape());
  const Expr corners = call[1].widened() * call.real("spatial_scale", 1);
  const bool is_centered =
      call.opset() >= 16 &&
      call.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const int64_t stated_samples = call.integer("sampling_ratio", 0);
  Shape shape = {x.dim(1), corners.dim(0), call.positive("output_height", 1),
                 call.positive("output_width", 1)};
  const Expr images = call[2].cast(corners.type()).along(1, kSampledRank);
  std::vector<Neighbours> axes = {{{images, {}}}};
  Expr is_sampled = scalar(call.builder(), DataType::boolean, 1);
  Expr sample_count = corners.like(1);
  for (const int axis : {2, 3}) {
    const Expr start = corners.at(1, 3 - axis).along(1, kSampledRank);
    const Expr length = corners.at(1, 5 - axis).along(1, kSampledRank) - start;
    const Expr bin = (is_centered ? length : maximum(length, 1)) / shape[axis];
    const Expr samples = stated_samples > 0 ? bin.like(stated_samples) : maximum(ceil(bin), 0);
    shape.push_back(stated_samples > 0 ? stated_samples : largest_count(call, samples));
    const Expr sample = counting(bin, shape.back(), axis + 2);
    const Expr coordinate = start - (is_centered ? 0.5 : 0.0) + counting(bin, shape[axis], axis) * bin +
                            (sample + 0.5) * bin / samples;
    Neighbours& neighbours = axes.emplace_back(linear_neighbours(clamp(coordinate, 0, x.dim(axis) - 1)));
    for (Neighbour& each : neighbours)
      each.weight = where((coordinate >= -1) & (coordinate <= x.dim(axis)), each.weight, 0);
    is_sampled = is_sampled & (sample < samples);
    sample_count = sample_count * samples;
  }
  const Expr planes = x.move_axis(1, 0);
  if (call.choice("mode", {"avg", "max"}) == "avg") {
    const Expr sums = where(is_sampled, interpolate(planes, axes, shape), 0).sum({4, 5});
    return by_region(sums / maximum(sample_count, 1)).cast(x.type());
  }
  const Expr maxima = where(is_sampled, interpolate(planes, axes, shape, ScalarOp::max), -INFINITY)
                          .reduce(Reduction::max, {4, 5});
  return by_region(where(sample_count > 0, maxima, 0)).cast(x.type());
}

Results max_roi_pool(Call& call) {
  const Expr x = call[0];
  const Expr regions = call[1].widened();
  const Dims bins = call.integers("pooled_shape");
  check(x.rank() == 4 && bins.size() == 2 && std::min(bins[0], bins[1]) > 0, "cannot pool {} to {}",
        x.shape(), bins);
  const auto corner = [&](int column) {
    const Expr exact = regions.at(1, column).along(1, kSampledRank) * call.real("spatial_scale", 1);
    return floor(abs(exact) + 0.5) * apply(ScalarOp::sign, exact);
  };
  Shape shape = {x.dim(1), regions.dim(0), bins[0], bins[1]};
  std::vector<Neighbours> axes = {{{regions.at(1, 0).along(1, kSampledRank), {}}}};
  for (const int axis : {2, 3}) {
    const Expr start = corner(4 - axis);
    const Expr bin = maximum(corner(6 - axis) - start + 1, 1) / shape[axis];
    const Expr index = counting(bin, shape[axis], axis);
    const Expr first = clamp(floor(index * bin) + start, 0, x.dim(axis));
    const Expr end = clamp(ceil((index + 1) * bin) + start, 0, x.dim(axis));
    shape.push_back(largest_count(call, end - first));
    // A short bin repeats its last element, and an empty one reads the 0 outside.
    axes.push_back(
        {{where(first < end, minimum(first + counting(bin, shape.back(), axis + 2), end - 1), -1), {}}});
  }
  return by_region(interpolate(x.move_axis(1, 0), axes, shape).reduce(Reduction::max, {4, 5}));
}

constexpr Operator kOperators[] = {
    {"AffineGrid", affine_grid},
    {"GridSample", grid_sample},
    {"MaxRoiPool", max_roi_pool},
    {"RoiAlign", roi_align},
};

}  // namespace

OperatorFamily sampling_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
