#include <algorithm>

#include "onnx/operators/axes.h"
#include "onnx/operators/families.h"

namespace tenon::onnx {
namespace {

Results shape(Call& call) {
  const Expr x = call.peek(0);
  const auto bound = [&](std::string_view name, int fallback) {
    const int64_t axis = call.integer(name, fallback);
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank()));
  };
  const int start = bound("start", 0);
  return vector_of(call.builder(), part_of(x.shape(), start, std::max(start, bound("end", x.rank()))));
}

/// Replaces each 0 in `target` by the input's extent on that axis.
void copy_zero_extents(const Expr& x, Shape& target) {
  for (int axis = 0; axis < std::ssize(target); ++axis) {
    Extent& extent = target[axis];
    check(axis < x.rank() || extent != 0, "shape {} copies axis {} of {}, which has none", target, axis,
          x.shape());
    if (axis >= x.rank()) break;
    const Extent is_zero = ir::is_equal(extent, 0);
    if (extent == 0 || extent.bounds().min < 0) {
      extent = ir::select(is_zero, x.dim(axis), extent);
    } else if (extent != x.dim(axis)) {
      // A selection on every dynamic extent would hide their equalities, all for a case that is a mistake.
      x.builder().require(ir::max(1 - is_zero, ir::is_equal(x.dim(axis), 0)),
                          "a computed 0 in shape {} would copy an extent of {}; export with allowzero",
                          {target, x.shape()});
    }
  }
}

Results reshape(Call& call) {
  const Expr x = call[0];
  const std::optional<Extents> given = call.list("shape", 1);
  if (!given) fail(Status::invalid_argument, "the new shape is missing");
  Shape target = *given;
  if (!call.flag("allowzero")) copy_zero_extents(x, target);
  Extent inferred_count = 0;
  Extent stated_size = 1;
  for (const Extent& extent : target) {
    call.builder().require(ir::is_less(-2, extent), "shape {} has an extent below -1", {*given});
    inferred_count = inferred_count + ir::is_less(extent, 0);
    stated_size = stated_size * ir::select(ir::is_less(extent, 0), 1, extent);
  }
  call.builder().require(ir::is_less(inferred_count, 2), "shape {} has more than one -1", {*given});
  if (inferred_count == 0) return x.reshape(target);
  const Extent inferred = ir::floor_div(x.size(), stated_size);
  for (Extent& extent : target) extent = ir::select(ir::is_less(extent, 0), inferred, extent);
  return x.reshape(target);
}

Results flatten(Call& call) {
  const Expr x = call[0];
  const int axis = call.integer("axis", 1) == x.rank() ? x.rank() : call.axis(x.rank(), 1);
  return x.reshape(
      {ir::product(part_of(x.shape(), 0, axis)), ir::product(part_of(x.shape(), axis, x.rank()))});
}

/// A dynamic extent is taken not to be 1, unless the declared rank shows that all of them are.
Expr squeeze_all(Call& call, const Expr& x) {
  Shape kept;
  Shape fixed;
  for (const Extent& extent : x.shape()) {
    if (extent != 1) kept.push_back(extent);
    if (extent != 1 && extent.constant()) fixed.push_back(extent);
  }
  if (call.declared_rank(0) == std::ssize(fixed)) return x.reshape(fixed);
  for (const Extent& extent : kept) {
    call.builder().require(1 - ir::is_equal(extent, 1),
                           "squeezing every 1 of {} would change the rank at run time; name the axes",
                           {x.shape()});
  }
  return x.reshape(kept);
}

Results squeeze(Call& call) {
  const Expr x = call[0];
  const std::optional<Extents> given = call.list("axes", 1);
  if (!given || given->empty()) return squeeze_all(call, x);
  const AxisList axes(call.builder(), *given, x.rank());
  for (const Extent& extent : axes.pick_from(x.shape())) {
    call.builder().require(ir::is_equal(extent, 1), "axes {} of shape {} must have extent 1",
                           {*given, x.shape()});
  }
  return x.reshape(axes.removed_from(x.shape()));
}

Results unsqueeze(Call& call) {
  const Expr x = call[0];
  const Extents axes = call.list("axes", 1).value_or(Extents());
  return x.reshape(
      AxisList(call.builder(), axes, x.rank() + static_cast<int>(axes.size())).inserted_into(x.shape()));
}

Results transpose(Call& call) {
  const Expr x = call[0];
  const Axes forward = axis_range(0, x.rank());
  Axes order;
  for (const int64_t axis : call.integers("perm", Dims(forward.rbegin(), forward.rend()))) {
    order.push_back(resolve_axis(axis, x.rank()));
  }
  return x.permute(order);
}

Results expand(Call& call) {
  const Expr x = call[0];
  return x.broadcast(call.builder().broadcast_shape(x.shape(), call.sizes(1)));
}

Results tile(Call& call) {
  Expr x = call[0];
  const Extents repeats = call.sizes(1);
  check(std::ssize(repeats) == x.rank(), "there are {} repeats for shape {}", repeats.size(), x.shape());
  for (int axis = 0; axis < std::ssize(repeats); ++axis) {
    Shape copies = x.shape();
    copies.insert(copies.begin() + axis, repeats[axis]);
    if (repeats[axis] != 1) x = x.unsqueeze(axis).broadcast(copies).merge_axes(axis, 2);
  }
  return x;
}

Results depth_to_space(Call& call) {
  const Expr x = call[0];
  const int64_t block = call.positive("blocksize");
  const Extent channels = ir::floor_div(x.dim(1), block * block);
  const Expr blocks = call.choice("mode", {"DCR", "CRD"}) == "DCR"
                          ? x.split_axis(1, {block, block, channels}).permute({0, 3, 4, 1, 5, 2})
                          : x.split_axis(1, {channels, block, block}).permute({0, 1, 4, 2, 5, 3});
  return blocks.reshape({x.dim(0), channels, x.dim(2) * block, x.dim(3) * block});
}

Results space_to_depth(Call& call) {
  const Expr x = call[0];
  const int64_t block = call.positive("blocksize");
  const Expr blocks = x.reshape(
      {x.dim(0), x.dim(1), ir::floor_div(x.dim(2), block), block, ir::floor_div(x.dim(3), block), block});
  return blocks.permute({0, 3, 5, 1, 2, 4}).merge_axes(1, 3);
}

constexpr Operator kOperators[] = {
    {"DepthToSpace", depth_to_space},
    {"Expand", expand},
    {"Flatten", flatten},
    {"Identity", [](Call& call) -> Results { return {call.datum(0)}; }},
    {"Reshape", reshape},
    {"Shape", shape},
    {"Size",
     [](Call& call) -> Results { return scalar(call.builder(), DataType::int64, call.peek(0).size()); }},
    {"SpaceToDepth", space_to_depth},
    {"Squeeze", squeeze,
     "Without `axes`, a dynamic extent must not be 1, unless the model declares the output's rank."},
    {"Tile", tile},
    {"Transpose", transpose},
    {"Unsqueeze", unsqueeze},
};

}  // namespace

OperatorFamily shapes_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
