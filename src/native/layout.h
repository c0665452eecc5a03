#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace tenon::native {

/// Where the elements of a tensor lie in its buffer. Everything counts elements.
struct Layout {
  ir::Shape shape;
  ir::Shape strides;
  ir::Extent offset;
  /// Per axis: it moves forwards and never meets an element twice. Broadcast and reversed axes do not.
  std::vector<bool> advances;

  int rank() const { return static_cast<int>(shape.size()); }
  bool is_unit(int axis) const { return shape[axis] == 1; }
  bool is_constant() const;
  bool operator==(const Layout&) const = default;
};

/// An order lists axes from the outermost in memory to the innermost.
ir::Axes row_major(int rank);
ir::Axes channels_last(int rank);

Layout dense_layout(const ir::Shape& shape, const ir::Axes& order);
Layout dense_layout(const ir::Shape& shape);
/// Whether that can be proved. The offset may be anything.
bool is_dense(const Layout& layout, const ir::Axes& order);
/// The order that its strides suggest. Axes that do not move keep their places.
ir::Axes order_of(const Layout& layout);
/// How many axes move through memory, as a measure of how much of it is read.
int moving_axis_count(const Layout& layout);

/// Empty unless strides can provably express it.
std::optional<Layout> reshaped(const Layout& layout, const ir::Shape& shape);
/// `count` elements of one axis, from `start` on.
Layout narrowed(Layout layout, int axis, const ir::Extent& start, const ir::Extent& count);
/// The layout of a view's output, given its input's. Empty for a reshape that needs a copy.
std::optional<Layout> layout_after(const ir::Node& view, const Layout& input);
/// The layout that the input of a reshape or permute must have for its output to have this one; else empty.
std::optional<Layout> layout_before(const ir::Node& view, const Layout& output);

}  // namespace tenon::native
