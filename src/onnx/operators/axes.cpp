#include "onnx/operators/axes.h"

#include "onnx/limits.h"

namespace tenon::onnx {
namespace {

Extent element_at(const Extents& values, const Extent& index) {
  Extent result = values.empty() ? 1 : values[0];
  for (int i = 1; i < std::ssize(values); ++i) result = ir::select(ir::is_equal(index, i), values[i], result);
  return result;
}

}  // namespace

AxisList::AxisList(ir::Builder& builder, const Extents& axes, int rank) : rank_(rank) {
  if (rank > kMaxRank) fail(Status::not_supported, "rank {} is above the limit of {}", rank, kMaxRank);
  for (const Extent& axis : axes) {
    builder.require(ir::min(ir::is_less(-rank - 1, axis), ir::is_less(axis, rank)),
                    format("axes {{}} are out of range for rank {}", rank), {axes});
    const Extent resolved = from_end_if_negative(axis, rank);
    for (const Extent& earlier : axes_) {
      builder.require(1 - ir::is_equal(earlier, resolved), "axes {} name one axis twice", {axes});
    }
    axes_.push_back(resolved);
  }
}

std::optional<Axes> AxisList::fixed() const {
  const std::optional<Dims> axes = ir::constant_dims(axes_);
  return axes ? std::optional(Axes(axes->begin(), axes->end())) : std::nullopt;
}

Extent AxisList::has(int axis) const {
  Extent found = 0;
  for (const Extent& each : axes_) found = ir::max(found, ir::is_equal(each, axis));
  return found;
}

Extent AxisList::value_for(int axis, const Extents& values, const Extent& fallback) const {
  check(values.size() == axes_.size(), "there are {} values for {} axes", values.size(), axes_.size());
  Extent result = fallback;
  for (size_t i = 0; i < axes_.size(); ++i)
    result = ir::select(ir::is_equal(axes_[i], axis), values[i], result);
  return result;
}

Extents AxisList::pick_from(const Shape& shape) const {
  Extents picked;
  for (const Extent& axis : axes_) picked.push_back(element_at(shape, axis));
  return picked;
}

Shape AxisList::removed_from(const Shape& shape) const {
  check(axes_.size() <= shape.size(), "cannot remove {} axes from shape {}", axes_.size(), shape);
  Shape kept(shape.size() - axes_.size(), 1);
  // A later axis that lands on the same position replaces a removed one.
  Extent position = 0;
  for (int axis = 0; axis < rank_; ++axis) {
    for (int j = 0; j < std::ssize(kept); ++j)
      kept[j] = ir::select(ir::is_equal(position, j), shape[axis], kept[j]);
    position = position + 1 - has(axis);
  }
  return kept;
}

Shape AxisList::inserted_into(const Shape& shape) const {
  Shape result;
  Extent position = 0;
  for (int axis = 0; axis < rank_; ++axis) {
    result.push_back(ir::select(has(axis), 1, element_at(shape, position)));
    position = position + 1 - has(axis);
  }
  return result;
}

Shape AxisList::around(const Shape& shape) const {
  check(axes_.size() == 1, "one axis is expected, but {} are given", axes_.size());
  Extents before;
  Extents after;
  for (int axis = 0; axis < rank_; ++axis) {
    before.push_back(ir::product(part_of(shape, 0, axis)));
    after.push_back(ir::product(part_of(shape, axis + 1, rank_)));
  }
  return {element_at(before, axes_[0]), element_at(shape, axes_[0]), element_at(after, axes_[0])};
}

AxisList axes_or_first(ir::Builder& builder, const std::optional<Extents>& axes, size_t count, int rank) {
  const Axes first = axis_range(0, static_cast<int>(count));
  return {builder, axes.value_or(Extents(first.begin(), first.end())), rank};
}

}  // namespace tenon::onnx
