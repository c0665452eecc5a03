#pragma once

#include <vector>

#include "cpu/product/panels.h"
#include "cpu/product/product.h"

namespace tenon::cpu {

/// Matrix products whose rows are the positions of regions. The left factor is read where it lies.
struct BlockedProduct {
  /// The operands of `batches`.
  enum Operand : uint8_t { left, output, matrix, bias };

  Panels panels;
  DataType factor_type;  ///< If narrower than the panels' type, each of their elements holds several.
  DataType sum_type;
  bool is_depthwise = false;
  std::vector<Region> regions;
  int64_t left_step = 1;
  Nest batches{4};
};

/// Cuts the work into blocks that fit the caches, and shares them between threads.
LaunchPointer bind_blocked(const Product& product, BlockedProduct blocked);

}  // namespace tenon::cpu
