#pragma once

#include "onnx/expr.h"

namespace tenon::onnx {

/// A list of axes that may be known only at run time. Shapes then follow from it by selection, which keeps
/// their rank fixed. With constant axes it all folds away.
class AxisList {
 public:
  AxisList(ir::Builder& builder, const Extents& axes, int rank);

  /// The axes, if all are constant.
  std::optional<Axes> fixed() const;
  /// 1 if the list has the axis, else 0.
  Extent has(int axis) const;
  /// The element of `values` that goes with the axis, or `fallback` if the list lacks it.
  Extent value_for(int axis, const Extents& values, const Extent& fallback) const;
  /// Element j is the one of `shape` on the list's j-th axis.
  Extents pick_from(const Shape& shape) const;
  Shape removed_from(const Shape& shape) const;
  /// `shape` with an extent of 1 added at each of the axes.
  Shape inserted_into(const Shape& shape) const;
  /// For one axis: [the product of the extents before it, its own, the product of those after it].
  Shape around(const Shape& shape) const;

 private:
  Extents axes_;
  int rank_;
};

/// The list, or else the first `count` axes.
AxisList axes_or_first(ir::Builder& builder, const std::optional<Extents>& axes, size_t count, int rank);

}  // namespace tenon::onnx
