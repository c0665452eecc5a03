#include "cpu/product/panels.h"

#include "cpu/formula.h"

namespace tenon::cpu {

void Panels::add_packing(Chain& chain, const Chain::Buffer& source, int matrix_rank,
                         const Chain::Buffer& packed) const {
  const int64_t whole_width = vector_kernels().panel_width;
  const int64_t column_stride = source.view.strides.back();
  // Copies `count` panels from column `first` on, with a new axis for the panels before the columns.
  const auto add_panels = [&](int64_t first, int64_t count, int64_t width) {
    const int64_t padded_width = round_up(width, vector_kernels().lanes);
    View from = source.view;
    from.shape.back() = count;
    from.strides.back() = whole_width * column_stride;
    from.shape.push_back(width);
    from.strides.push_back(column_stride);

    View to{type, from.shape, Dims(from.shape.size(), 1)};
    int64_t stride = padded_width;
    for (int axis = to.rank() - 3; axis >= 0; --axis) {
      if (axis == matrix_rank - 1) stride = matrix_size();
      to.strides[axis] = stride;
      stride *= to.shape[axis];
    }
    to.strides[to.rank() - 2] = depth * whole_width;
    chain.add_copy(source.viewed_as(from, first * column_stride), packed.viewed_as(to, first * depth));

    to.shape.back() = padded_width - width;
    Formula zero(type);
    chain.add({}, packed.viewed_as(to, first * depth + width), zero.giving(zero.integer(0)));
  };
  add_panels(0, columns / whole_width, whole_width);
  add_panels(columns - columns % whole_width, 1, columns % whole_width);
}

}  // namespace tenon::cpu
