#pragma once

#include <cstdint>
#include <vector>

#include "tenon/tensor.h"

namespace tenon::cpu {

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return divide_up(a, multiple) * multiple; }

inline void* advance(const void* address, int64_t bytes) {
  return const_cast<char*>(static_cast<const char*>(address)) + bytes;
}

/// A tensor's layout at concrete extents. Strides count elements.
struct View {
  DataType type = DataType::float32;
  Dims shape;
  Dims strides;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t size() const { return element_count(shape); }
  int64_t element_size() const { return byte_size(type); }
};

/// Row-major.
View dense_view(DataType type, const Dims& shape);
/// Dense, with the axes in the order that they have in the memory of `view`.
View dense_like(const View& view, DataType type);
/// Repeats the axes of extent 1.
View broadcast_view(View view, const Dims& shape);

/// Nested loops that step through several operands together.
struct Nest {
  struct Axis {
    int64_t extent = 1;
    Dims strides;  ///< One for each operand.
  };

  size_t operand_count = 0;
  std::vector<Axis> axes;  ///< Outermost first.

  /// Loops over the chosen axes of views that agree on them.
  static Nest over(const std::vector<View>& views, const std::vector<int>& chosen);
  static Nest over(const std::vector<View>& views);

  /// Appends an inner loop, and joins it to the previous one where every operand allows.
  void add(Axis axis);
  /// The same elements, in the order that they have in the memory of one operand.
  Nest in_order_of(size_t operand) const;
  /// Removes a loop, by default the innermost. With none left, it gives a loop of one step.
  Axis take(size_t index);
  Axis take() { return take(axes.size() - 1); }

  int64_t size() const;
  int64_t offset(size_t operand, int64_t index) const {
    if (axes.empty()) return 0;
    int64_t sum = 0;
    for (size_t axis = axes.size() - 1; axis > 0; --axis) {
      sum += index % axes[axis].extent * axes[axis].strides[operand];
      index /= axes[axis].extent;
    }
    return sum + index * axes[0].strides[operand];
  }
  /// Writes `base + offset(operand, i)` for `count` steps from `first` on.
  void list_offsets(size_t operand, int64_t first, int64_t count, int64_t base, int64_t* offsets) const;
};

/// The axes `begin` to `end`.
std::vector<int> axis_range(int begin, int end);
/// The axes below `rank` that are not among `axes`.
std::vector<int> other_axes(const std::vector<int>& axes, int rank);

}  // namespace tenon::cpu
