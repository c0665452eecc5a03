#include "onnx/operators/slicing.h"

#include "onnx/operators/axes.h"
#include "onnx/operators/families.h"

namespace tenon::onnx {
namespace {

/// Exporters write the limits of int64 for "to the end"; no extent comes near this.
constexpr int64_t kFar = int64_t{1} << 60;

Extent slice_bound(const Extent& position, const Extent& length, const Extent& lowest,
                   const Extent& highest) {
  if (position.bounds().min >= kFar) return highest;
  if (position.bounds().max <= -kFar) return ir::min(lowest, highest);
  return clamp(from_end_if_negative(position, length), lowest, highest);
}

Expr slice_axis(const Expr& x, int axis, const Extent& start, const Extent& end, const Extent& step) {
  const Extent& length = x.dim(axis);
  x.builder().require(1 - ir::is_equal(step, 0), "a step must not be 0");
  const Extent goes_back = ir::is_less(step, 0);
  const Extent first = slice_bound(start, length, 0, length - goes_back);
  const Extent stop = slice_bound(end, length, -goes_back, length - goes_back);
  const Extent distance = ir::max(ir::select(goes_back, first - stop, stop - first), 0);
  const Extent bounded_step = clamp(step, -kFar, kFar);
  const Extent count = ir::ceil_div(distance, ir::max(ir::max(bounded_step, -bounded_step), 1));
  // A step that is never taken must not overflow the strides.
  return x.strided(axis, ir::max(first, 0), count,
                   step.constant() && count.bounds().max > 1 ? step : clamp(step, -length, length + 1));
}

Results slice(Call& call) {
  Expr x = call[0];
  const Extents starts = call.list("starts", 1).value_or(Extents());
  const Extents ends = call.list("ends", 2).value_or(Extents());
  const AxisList axes = axes_or_first(call.builder(), call.list("axes", 3), starts.size(), x.rank());
  const Extents steps = call.has(4) ? call.extents(4) : Extents(starts.size(), 1);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes.has(axis) == 0) continue;
    x = slice_axis(x, axis, axes.value_for(axis, starts, 0), axes.value_for(axis, ends, x.dim(axis)),
                   axes.value_for(axis, steps, 1));
  }
  return x;
}

Results split_outputs(Call& call) {
  const Expr x = call[0];
  const int axis = call.axis(x.rank(), 0);
  Extents sizes = call.list("split", 1).value_or(Extents());
  if (sizes.empty()) {
    const int parts = call.output_count();
    check(parts > 0, "there is no output");
    const Extent each = ir::ceil_div(x.dim(axis), parts);
    sizes.assign(parts, each);
    sizes.back() = x.dim(axis) - each * (parts - 1);
  }
  check(std::ssize(sizes) == call.output_count(), "there are {} sizes for {} outputs", sizes.size(),
        call.output_count());
  return split(x, axis, sizes);
}

Results concatenate(Call& call) {
  Exprs parts = call.tensors();
  check(!parts.empty(), "there is no input");
  const int64_t axis = call.integer("axis", 1);
  // PyTorch exports an empty starting value as shape [0], whatever the other parts' shapes.
  Exprs filled = parts;
  std::erase_if(filled, [](const Expr& part) { return part.shape() == Shape{0}; });
  if (!filled.empty()) parts = filled;
  return concat(parts, resolve_axis(axis, parts[0].rank()));
}

/// Negative amounts crop.
Expr pad_axis(const Expr& input, int axis, Extent before, Extent after, std::string_view mode,
              const Term& fill) {
  const Extent cut = ir::max(-before, 0);
  const Expr x = input.slice(axis, cut, input.dim(axis) - cut - ir::max(-after, 0));
  before = ir::max(before, 0);
  after = ir::max(after, 0);
  if (mode == "constant" || (before == 0 && after == 0)) return x.pad(axis, before, after, fill);
  const Extent& length = x.dim(axis);
  const Expr position = iota(x.builder(), before + length + after) - before;
  if (mode == "edge") return x.take(axis, clamp(position, 0, length - 1));
  // A negative remainder counts from the end, as wrapping needs.
  if (mode == "wrap") return x.take(axis, position % length);
  const Extent period = 2 * length - 2;
  const Expr phase = abs(position) % period;
  return x.take(axis, minimum(phase, period - phase));
}

Results pad(Call& call) {
  Expr x = call[0];
  const Extents amounts = call.list("pads", 1).value_or(Extents());
  const int count = static_cast<int>(amounts.size() / 2);
  const AxisList axes = axes_or_first(call.builder(), call.list("axes", 3), x.rank(), x.rank());
  const std::string_view mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Term fill =
      call.has(2) && call.peek(2).size() != 0 ? Term(call[2].reshape({})) : Term(call.real("value", 0));
  const Extents befores = part_of(amounts, 0, count);
  const Extents afters = part_of(amounts, count, static_cast<int>(amounts.size()));
  for (int axis = 0; axis < x.rank(); ++axis) {
    x = pad_axis(x, axis, axes.value_for(axis, befores, 0), axes.value_for(axis, afters, 0), mode, fill);
  }
  return x;
}

Results center_crop_pad(Call& call) {
  Expr x = call[0];
  const Extents sizes = call.sizes(1);
  const AxisList axes = axes_or_first(call.builder(), call.list("axes", 2), x.rank(), x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Extent size = axes.value_for(axis, sizes, x.dim(axis));
    const Extent kept = ir::min(size, x.dim(axis));
    const Extent before = ir::floor_div(size - kept, 2);
    x = x.slice(axis, ir::floor_div(x.dim(axis) - kept, 2), kept).pad(axis, before, size - kept - before, 0);
  }
  return x;
}

Results triangle(Call& call) {
  const Expr x = call[0];
  const Expr diagonal = x.positions(-1) - x.positions(-2);
  const Term limit = call.has(1) ? Term(call[1].reshape({})) : Term(0);
  return where(call.flag("upper", true) ? diagonal >= limit : diagonal <= limit, x, 0);
}

Results reverse_sequence(Call& call) {
  const Expr x = call[0];
  const int time_axis = resolve_axis(call.integer("time_axis", 0), x.rank());
  const Expr lengths = call[1].along(resolve_axis(call.integer("batch_axis", 1), x.rank()), x.rank());
  return reverse_prefixes(x, time_axis, lengths);
}

constexpr Operator kOperators[] = {
    {"CenterCropPad", center_crop_pad},
    {"Concat", concatenate},
    {"Pad", pad},
    {"ReverseSequence", reverse_sequence},
    {"Slice", slice},
    {"Split", split_outputs},
    {"Trilu", triangle},
};

}  // namespace

Exprs split(const Expr& x, int axis, const Extents& sizes) {
  Extent total = 0;
  for (const Extent& size : sizes) total = total + size;
  x.builder().require(ir::is_equal(total, x.dim(axis)),
                      format("sizes {{}} do not add up to axis {} of {{}}", axis), {sizes, x.shape()});
  Exprs parts;
  Extent start = 0;
  for (const Extent& size : sizes) {
    parts.push_back(x.slice(axis, start, size));
    start = start + size;
  }
  return parts;
}

Expr reverse_prefixes(const Expr& x, int axis, const Expr& lengths) {
  const Expr position = x.positions(axis);
  return x.take_along(axis, where(position < lengths, lengths - 1 - position, position).broadcast(x.shape()));
}

OperatorFamily slicing_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
