#include "cpu/view.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace tenon::cpu {
namespace {

View dense_in_order(DataType type, const Dims& shape, const std::vector<int>& outermost_first) {
  View view{type, shape, Dims(shape.size())};
  int64_t stride = 1;
  for (auto axis = outermost_first.rbegin(); axis != outermost_first.rend(); ++axis) {
    view.strides[*axis] = stride;
    stride *= shape[*axis];
  }
  return view;
}

/// Axes that do not move come first, as if their stride were the largest.
std::vector<int> by_falling_stride(const Dims& strides) {
  std::vector<int> order = axis_range(0, static_cast<int>(strides.size()));
  const auto rank = [&](int axis) {
    return std::pair(static_cast<uint64_t>(std::abs(strides[axis])) - 1, -axis);
  };
  std::sort(order.begin(), order.end(), [&](int a, int b) { return rank(a) > rank(b); });
  return order;
}

}  // namespace

std::vector<int> axis_range(int begin, int end) {
  std::vector<int> axes(end - begin);
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

std::vector<int> other_axes(const std::vector<int>& axes, int rank) {
  std::vector<int> others = axis_range(0, rank);
  for (const int axis : axes) std::erase(others, axis);
  return others;
}

View dense_view(DataType type, const Dims& shape) {
  return dense_in_order(type, shape, axis_range(0, static_cast<int>(shape.size())));
}

View dense_like(const View& view, DataType type) {
  return dense_in_order(type, view.shape, by_falling_stride(view.strides));
}

View broadcast_view(View view, const Dims& shape) {
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] != shape[axis]) view.strides[axis] = 0;
  }
  view.shape = shape;
  return view;
}

Nest Nest::over(const std::vector<View>& views, const std::vector<int>& chosen) {
  Nest nest{views.size()};
  for (const int axis : chosen) {
    Dims strides(views.size());
    for (size_t i = 0; i < views.size(); ++i) strides[i] = views[i].strides[axis];
    nest.add({views[0].shape[axis], std::move(strides)});
  }
  return nest;
}

Nest Nest::over(const std::vector<View>& views) { return over(views, axis_range(0, views[0].rank())); }

void Nest::add(Axis axis) {
  if (axis.extent == 1) return;
  const auto continues = [&](int64_t outer, int64_t inner) { return outer == inner * axis.extent; };
  if (!axes.empty() &&
      std::equal(axes.back().strides.begin(), axes.back().strides.end(), axis.strides.begin(), continues)) {
    axis.extent *= take().extent;
  }
  axes.push_back(std::move(axis));
}

Nest Nest::in_order_of(size_t operand) const {
  Dims strides(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) strides[i] = axes[i].strides[operand];
  Nest nest{operand_count};
  for (const int axis : by_falling_stride(strides)) nest.add(axes[axis]);
  return nest;
}

Nest::Axis Nest::take(size_t index) {
  if (index >= axes.size()) return {1, Dims(operand_count, 1)};
  Axis axis = std::move(axes[index]);
  axes.erase(axes.begin() + static_cast<ptrdiff_t>(index));
  return axis;
}

int64_t Nest::size() const {
  int64_t product = 1;
  for (const Axis& axis : axes) product *= axis.extent;
  return product;
}

void Nest::list_offsets(size_t operand, int64_t first, int64_t count, int64_t base, int64_t* offsets) const {
  const int64_t extent = axes.empty() ? 1 : axes.back().extent;
  const int64_t stride = axes.empty() ? 0 : axes.back().strides[operand];
  for (int64_t done = 0; done < count;) {
    int64_t next = base + offset(operand, first + done);
    const int64_t run = std::min(count - done, extent - (first + done) % extent);
    for (const int64_t end = done + run; done < end; next += stride) offsets[done++] = next;
  }
}

}  // namespace tenon::cpu
