#pragma once

#include <vector>

#include "cpu/vector/kernels.h"
#include "cpu/view.h"

namespace tenon::cpu {

/// Two loops of a nest, through which each operand is a matrix.
struct Plane {
  Nest::Axis rows;
  Nest::Axis columns;
  Dims element_sizes;

  Plane(Nest::Axis row_axis, Nest::Axis column_axis, const std::vector<View>& operands)
      : rows(std::move(row_axis)), columns(std::move(column_axis)) {
    for (const View& view : operands) element_sizes.push_back(view.element_size());
  }

  /// The matrix that starts at `row` and `column`, after `offset` elements that outer loops have gone.
  Strided matrix(size_t operand, void* base, int64_t offset, int64_t row, int64_t column) const {
    offset += row * rows.strides[operand] + column * columns.strides[operand];
    return {advance(base, offset * element_sizes[operand]), rows.strides[operand], columns.strides[operand]};
  }
};

}  // namespace tenon::cpu
