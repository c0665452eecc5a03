#pragma once

#include <vector>

#include "native/kernel.h"

namespace tenon::cuda {

/// Counting inputs first, then outputs.
const native::Operand& operand_of(const native::KernelSpec& spec, size_t number);

/// Sees tensors as matrices: one row-major index runs over the `rows` axes, and one over the `columns` axes.
struct AxisGroups {
  ir::Axes rows;
  ir::Axes columns;

  /// The last `count` of `rank` axes are the columns.
  static AxisGroups trailing(int rank, int count);
  /// The given axes are the columns.
  static AxisGroups along(int rank, const ir::Axes& columns);

  bool operator==(const AxisGroups&) const = default;
};

ir::Extent extent_over(const ir::Shape& shape, const ir::Axes& axes);

/// Where an operand keeps the element at a row and a column.
struct Access {
  struct Run {
    ir::Extent extent;
    ir::Extent stride;
  };

  Access(size_t number, const native::Operand& operand, const AxisGroups& groups);
  Access(const native::KernelSpec& spec, size_t number, const AxisGroups& groups)
      : Access(number, operand_of(spec, number), groups) {}

  /// The distance between neighbouring columns.
  const ir::Extent& step() const { return columns.back().stride; }
  /// The most columns, a power of two up to `limit`, that are always `step()` apart from a multiple of their
  /// count.
  int width_up_to(int limit) const;
  /// Whether that many columns can move as one aligned vector.
  bool is_vector(int width) const;

  size_t number;
  DataType type;
  bool is_weight;
  /// Outermost first, with axes merged wherever their strides allow. Neither is empty.
  std::vector<Run> rows;
  std::vector<Run> columns;
  /// Divides the distance from the buffer's start to the start of every innermost run.
  int64_t alignment;
};

/// The width that suits all of them.
int common_width(const std::vector<Access>& accesses, int limit);
/// How many elements of the type make the widest memory access.
int vector_limit(DataType type);
bool is_16_bit_float(DataType type);
/// A fresh tensor like this one, dense with the axes in the groups' order.
native::Operand densely(const native::Operand& operand, const AxisGroups& groups);
bool is_dense(const native::Operand& operand, const AxisGroups& groups);

}  // namespace tenon::cuda
