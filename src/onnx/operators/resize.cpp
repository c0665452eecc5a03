#include "onnx/operators/families.h"
#include "onnx/operators/interpolation.h"
#include "onnx/operators/resize_plan.h"

namespace tenon::onnx {
namespace {

class Resizer {
 public:
  explicit Resizer(Call& call)
      : call_(call),
        is_legacy_(call.opset() < 11),
        mode_(call.choice("mode", {"nearest", "linear", "bilinear", "cubic"})),
        transform_(is_legacy_ ? "asymmetric"
                              : call.choice("coordinate_transformation_mode",
                                            {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                             "align_corners", "asymmetric", "tf_half_pixel_for_nn",
                                             "tf_crop_and_resize"})),
        rounding_(is_legacy_ ? "floor"
                             : call.choice("nearest_mode",
                                           {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})) {}

  Expr resize() {
    const Expr input = call_[0];
    const std::vector<ResizedAxis> axes = resized_axes(call_);
    Dims copies(input.rank(), 1);
    Expr x = input;
    Expr is_outside;
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      if (const std::optional<int64_t> count = copies_along(*axis)) {
        copies[axis->axis] = *count;
        continue;
      }
      const Expr source = source_coordinates(*axis, static_cast<int>(axes.size()));
      x = mode_ == "nearest" ? x.take(axis->axis, index_inside(rounded(source, *axis), axis->input))
                             : mixed(x, source, *axis);
      if (transform_ != "tf_crop_and_resize") continue;
      const Expr outside = ((source < 0) | (source > axis->input - 1)).along(axis->axis, x.rank());
      is_outside = is_outside ? is_outside | outside : outside;
    }
    if (is_outside) x = where(is_outside, call_.real("extrapolation_value", 0), x);
    return repeated(x.cast(input.type()), copies);
  }

 private:
  /// Set if the axis only repeats each element.
  std::optional<int64_t> copies_along(const ResizedAxis& axis) const {
    if (transform_ == "tf_crop_and_resize") return std::nullopt;
    if (axis.whole_factor == 1) return 1;
    const bool is_centered = transform_ == "half_pixel" || transform_ == "pytorch_half_pixel";
    const bool repeats =
        is_centered ? rounding_.starts_with("round") : transform_ == "asymmetric" && rounding_ == "floor";
    return mode_ == "nearest" && repeats ? axis.whole_factor : std::nullopt;
  }

  static Expr repeated(const Expr& x, const Dims& copies) {
    Shape apart;
    Shape spread;
    Shape result;
    for (int axis = 0; axis < x.rank(); ++axis) {
      apart.push_back(x.dim(axis));
      spread.push_back(x.dim(axis));
      result.push_back(x.dim(axis) * copies[axis]);
      if (copies[axis] == 1) continue;
      apart.emplace_back(1);
      spread.emplace_back(copies[axis]);
    }
    return x.reshape(apart).broadcast(spread).reshape(result);
  }

  /// Where in the input each output position lies.
  Expr source_coordinates(const ResizedAxis& axis, int axis_count) {
    const Expr position = iota(call_.builder(), axis.output).cast(DataType::float32);
    const Expr has_several = position.like(axis.output) > 1;
    if (transform_ == "asymmetric") return position / axis.scale;
    if (transform_ == "align_corners")
      return where(has_several, position * (axis.input - 1) / (axis.exact_output - 1), 0);
    if (transform_ == "tf_crop_and_resize") {
      const Expr region =
          call_[1].cast(DataType::float32).reshape({2, axis_count}).at(1, axis.index) * (axis.input - 1);
      const Expr start = region.at(0, 0);
      return start + (region.at(0, 1) - start) * where(has_several, position / (axis.exact_output - 1), 0.5);
    }
    const Expr center = (position + 0.5) / axis.scale;
    if (transform_ == "tf_half_pixel_for_nn") return center;
    if (transform_ == "pytorch_half_pixel") return where(has_several, center - 0.5, 0);
    if (transform_ == "half_pixel") return center - 0.5;
    return (1 - axis.output / axis.exact_output) * axis.input / 2 + center - 0.5;
  }

  Expr rounded(const Expr& source, const ResizedAxis& axis) const {
    if (is_legacy_) return where(axis.scale < 1, ceil(source), floor(source));
    if (rounding_ == "round_prefer_floor") return ceil(source - 0.5);
    if (rounding_ == "round_prefer_ceil") return floor(source + 0.5);
    return rounding_ == "floor" ? floor(source) : ceil(source);
  }

  Expr mixed(const Expr& input, const Expr& source, const ResizedAxis& axis) {
    const Expr x = is_floating(input.type()) || bit_width(input.type()) > 16 ? input.floating()
                                                                             : input.cast(DataType::float32);
    if (call_.flag("antialias") || call_.flag("exclude_outside")) return filtered(x, source, axis);
    Expr total;
    for (const auto& [position, weight] :
         mode_ == "cubic" ? cubic_neighbours(source, cubic_coefficient()) : linear_neighbours(source)) {
      const Expr term = x.take(axis.axis, index_inside(position, axis.input)) *
                        weight.cast(x.type()).along(axis.axis, x.rank());
      total = total ? total + term : term;
    }
    return total;
  }

  /// With normalised weights, over a kernel that antialiasing widens as the scale falls.
  Expr filtered(const Expr& x, const Expr& source, const ResizedAxis& axis) {
    const Expr sharpness = call_.flag("antialias") ? minimum(axis.scale, 1) : axis.scale.like(1);
    const Expr radius = ceil((mode_ == "cubic" ? 2 : 1) / where(sharpness > 0, sharpness, 1));
    const Extent reach = ir::max(call_.extents(radius.cast(DataType::int64), {2, 3})[0], 1);
    const Expr offsets = (iota(call_.builder(), 2 * reach) - reach + 1).cast(DataType::float32);
    const Expr positions = floor(source).unsqueeze(1) + offsets;
    const Expr distances = (positions - source.unsqueeze(1)) * sharpness;
    Expr weights = mode_ == "cubic" ? cubic_weight(distances, cubic_coefficient()) : linear_weight(distances);
    if (call_.flag("exclude_outside"))
      weights = where((positions >= 0) & (positions < axis.input), weights, 0);
    weights = (weights / weights.sum({1})).cast(x.type());
    weights = weights.reshape(joined(weights.shape(), Shape(x.rank() - axis.axis - 1, 1)));
    return (x.take(axis.axis, index_inside(positions, axis.input)) * weights)
        .sum({axis.axis + 1})
        .squeeze(axis.axis + 1);
  }

  double cubic_coefficient() const { return call_.real("cubic_coeff_a", -0.75); }

  Call& call_;
  bool is_legacy_;
  std::string_view mode_;
  std::string_view transform_;
  std::string_view rounding_;
};

Results resize(Call& call) { return Resizer(call).resize(); }

constexpr Operator kOperators[] = {
    {"Resize", resize,
     "As in ONNX's tests, `align_corners` with `scales` divides by the output extent before it is rounded."},
    {"Upsample", resize},
};

}  // namespace

OperatorFamily resize_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
