#pragma once

#include "onnx/region.h"

namespace tenon::onnx {

/// A sequence whose length is known only at run time, as two tensors that branches and loops can carry.
/// Positions count from the start, and the caller keeps them inside the sequence.
struct PackedSequence {
  Expr values;  ///< The row-major elements of all its tensors, one tensor after another.
  Expr shapes;  ///< int64 [length, rank]

  static PackedSequence empty(ir::Builder& builder, DataType type, int rank);
  /// There must be at least one.
  static PackedSequence of(const Exprs& elements);
  /// `x` cut along an axis into parts of the given int64 lengths, which add up to its extent.
  static PackedSequence split(const Expr& x, int axis, const Expr& lengths);

  PackedSequence in(Region& region) const { return {region.adopt(values), region.adopt(shapes)}; }
  const Extent& length() const { return shapes.dim(0); }
  int rank() const { return static_cast<int>(shapes.fixed_dim(1)); }

  Expr at(const Extent& position) const;
  /// With the `count` tensors from `position` on replaced by those of `others`.
  PackedSequence spliced(const Extent& position, const Extent& count, const PackedSequence& others) const;
  /// Every tensor gains an axis of extent 1.
  PackedSequence unsqueezed(int axis) const;
  /// Every tensor loses an axis, whose extent is 1.
  PackedSequence squeezed(int axis) const;
  Expr concatenated(int axis) const;
};

}  // namespace tenon::onnx
