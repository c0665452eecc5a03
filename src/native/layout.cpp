#include "native/layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace tenon::native {
namespace {

/// Neighbouring axes that walk through memory like a single one.
struct Run {
  ir::Extent size;
  ir::Extent stride;
  bool advances = true;
};

std::vector<Run> runs_of(const Layout& layout) {
  std::vector<Run> runs;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.is_unit(axis)) continue;
    const Run run{layout.shape[axis], layout.strides[axis], layout.advances[axis]};
    if (!runs.empty() && runs.back().stride == run.stride * run.size) {
      runs.back() = {runs.back().size * run.size, run.stride, runs.back().advances && run.advances};
    } else {
      runs.push_back(run);
    }
  }
  if (runs.empty()) runs.push_back({1, 1});
  return runs;
}

/// Splits a run over the axes from `begin` to `end`.
void spread(const Run& run, int begin, int end, Layout& layout) {
  ir::Extent stride = run.stride;
  for (int axis = end - 1; axis >= begin; --axis) {
    layout.strides[axis] = stride;
    layout.advances[axis] = run.advances;
    stride = stride * layout.shape[axis];
  }
}

/// How many of the extents, taken in order, provably multiply to `size`.
template <class Iterator>
std::optional<int> count_that_makes(const ir::Extent& size, Iterator first, int available) {
  ir::Extent product = 1;
  for (int count = 1; count <= available; ++count, ++first) {
    product = product * *first;
    if (product == size) return count;
  }
  return std::nullopt;
}

Layout permuted(const Layout& layout, const ir::Axes& order) {
  Layout result{.offset = layout.offset};
  for (const int axis : order) {
    result.shape.push_back(layout.shape[axis]);
    result.strides.push_back(layout.strides[axis]);
    result.advances.push_back(layout.advances[axis]);
  }
  return result;
}

Layout broadcast(Layout layout, const ir::Shape& shape) {
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const ir::Extent& extent = layout.shape[axis];
    if (extent == shape[axis] || extent.bounds().min > 1) continue;
    layout.strides[axis] = extent == 1 ? 0 : layout.strides[axis] * ir::is_less(1, extent);
    layout.advances[axis] = false;
  }
  layout.shape = shape;
  return layout;
}

Layout sliced(Layout layout, const ir::Slice& slice, const ir::Shape& shape) {
  for (int axis = 0; axis < layout.rank(); ++axis) {
    layout = narrowed(std::move(layout), axis, slice.starts[axis], shape[axis]);
    layout.strides[axis] = layout.strides[axis] * slice.steps[axis];
    if (slice.steps[axis].bounds().min < 1) layout.advances[axis] = false;
  }
  return layout;
}

bool moves(const Layout& layout, int axis) { return !layout.is_unit(axis) && layout.strides[axis] != 0; }

/// Only for ranking strides, which any extents above 1 do alike.
int64_t typical_magnitude(const ir::Extent& stride) {
  constexpr int64_t kTypicalExtent = 24;
  const std::vector<int> ids = stride.symbols();
  return std::abs(stride.evaluate(std::vector<int64_t>(ids.empty() ? 0 : ids.back() + 1, kTypicalExtent)));
}

}  // namespace

bool Layout::is_constant() const {
  return ir::constant_dims(shape) && ir::constant_dims(strides) && offset.constant();
}

ir::Axes row_major(int rank) {
  ir::Axes order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

ir::Axes channels_last(int rank) {
  ir::Axes order = row_major(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Layout dense_layout(const ir::Shape& shape, const ir::Axes& order) {
  Layout layout{shape, ir::Shape(shape.size()), 0, std::vector<bool>(shape.size(), true)};
  ir::Extent stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    layout.strides[*axis] = stride;
    stride = stride * shape[*axis];
  }
  return layout;
}

Layout dense_layout(const ir::Shape& shape) {
  return dense_layout(shape, row_major(static_cast<int>(shape.size())));
}

bool is_dense(const Layout& layout, const ir::Axes& order) {
  const ir::Shape strides = dense_layout(layout.shape, order).strides;
  return std::ranges::all_of(
      order, [&](int axis) { return layout.is_unit(axis) || layout.strides[axis] == strides[axis]; });
}

ir::Axes order_of(const Layout& layout) {
  std::vector<std::pair<int64_t, int>> moving;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (moves(layout, axis)) moving.emplace_back(-typical_magnitude(layout.strides[axis]), axis);
  }
  std::ranges::sort(moving);
  ir::Axes order = row_major(layout.rank());
  auto next = moving.begin();
  for (int& axis : order) {
    if (moves(layout, axis)) axis = (next++)->second;
  }
  return order;
}

int moving_axis_count(const Layout& layout) {
  int count = 0;
  for (int axis = 0; axis < layout.rank(); ++axis) count += moves(layout, axis) ? 1 : 0;
  return count;
}

std::optional<Layout> reshaped(const Layout& layout, const ir::Shape& shape) {
  Layout result = dense_layout(shape);
  result.offset = layout.offset;
  if (ir::product(shape) == 0 || ir::product(layout.shape) == 0) return result;

  // Runs are matched from both ends. The last one left needs no proof, since a reshape keeps the total.
  const std::vector<Run> runs = runs_of(layout);
  size_t first = 0;
  size_t last = runs.size() - 1;
  int begin = 0;
  int end = result.rank();
  while (first < last) {
    if (const auto leading = count_that_makes(runs[first].size, shape.begin() + begin, end - begin)) {
      spread(runs[first++], begin, begin + *leading, result);
      begin += *leading;
    } else if (const auto trailing = count_that_makes(runs[last].size, shape.rend() - end, end - begin)) {
      spread(runs[last--], end - *trailing, end, result);
      end -= *trailing;
    } else {
      return std::nullopt;
    }
  }
  spread(runs[first], begin, end, result);
  return result;
}

Layout narrowed(Layout layout, int axis, const ir::Extent& start, const ir::Extent& count) {
  layout.offset = layout.offset + start * layout.strides[axis];
  layout.shape[axis] = count;
  return layout;
}

std::optional<Layout> layout_after(const ir::Node& view, const Layout& input) {
  const ir::Shape& shape = view.output()->shape;
  if (const auto* permute = view.as<ir::Permute>()) return permuted(input, permute->order);
  if (const auto* slice = view.as<ir::Slice>()) return sliced(input, *slice, shape);
  if (view.as<ir::Broadcast>()) return broadcast(input, shape);
  return reshaped(input, shape);
}

std::optional<Layout> layout_before(const ir::Node& view, const Layout& output) {
  if (view.as<ir::Reshape>()) return reshaped(output, view.inputs[0]->shape);
  const auto* permute = view.as<ir::Permute>();
  if (!permute) return std::nullopt;
  ir::Axes inverse(permute->order.size());
  for (int axis = 0; axis < output.rank(); ++axis) inverse[permute->order[axis]] = axis;
  return permuted(output, inverse);
}

}  // namespace tenon::native
