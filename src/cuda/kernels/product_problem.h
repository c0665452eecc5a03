#pragma once

#include <optional>

#include "native/kernel.h"

namespace tenon::cuda {

/// A product or convolution as [rows, taps * channels] times the transpose of [columns, taps * channels].
struct ProductProblem {
  ir::Extent rows;
  int64_t columns = 0;
  int64_t channels = 0;
  int64_t taps = 1;
  ir::Extent left_pitch;
  ir::Extent right_pitch;
  bool has_window = false;  ///< A convolution with a 1x1 window and no stride or padding is a plain product.
};

/// Empty unless the spec has that form, with the rows of both factors aligned to 16 bytes.
std::optional<ProductProblem> product_problem(const native::KernelSpec& spec);

}  // namespace tenon::cuda
