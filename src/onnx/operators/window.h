#pragma once

#include "onnx/call.h"

namespace tenon::onnx {

/// A window over the spatial axes, and how many places it takes on each.
struct Sliding {
  ir::Window window;  ///< Its `size` is set only if `size` is constant, as primitives need.
  Shape size;
  Shape input;
  Shape output;

  int rank() const { return static_cast<int>(input.size()); }
  /// The extent that the window covers on one axis.
  Extent reach(int axis) const { return (size[axis] - 1) * window.dilations[axis] + 1; }
};

/// The extents after the batch and the channels.
Shape spatial_shape(const Expr& x);
/// With the node's strides, dilations and explicit pads, and no output yet.
Sliding read_window(const Call& call, const Shape& size, const Shape& input);
/// Also follows the node's auto_pad and ceil_mode.
Sliding slide_window(const Call& call, const Shape& size, const Shape& input);

/// What each tap reads at each place of a window, as [places, taps].
struct Taps {
  Exprs coordinates;  ///< For each spatial axis; they may lie in the padding.
  Expr is_inside;
  Expr positions;  ///< Row-major over the spatial axes, and moved inside where they are not.
};
Taps taps_of(ir::Builder& builder, const Sliding& sliding);

/// The spatial extents of a filter, which must be fixed.
Shape filter_size(const Expr& filter);
Shape kernel_shape(const Call& call);
/// A pooling operator, with its attributes from the call.
Expr pool(const Call& call, const Expr& x, Reduction kind);
/// Conv's product, with its attributes from the call.
Expr convolve(const Call& call, const Expr& x, const Expr& filter);
/// Adds an optional vector over axis 1.
Expr add_channel_bias(const Expr& x, const Expr& bias);

}  // namespace tenon::onnx
