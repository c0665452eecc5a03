#pragma once

#include "cpu/product/blocked.h"

namespace tenon::cpu {

/// Says how each kind of product is a matrix product whose rows are gathered through regions.
struct Arrangement {
  /// The panels hold `type`.
  Arrangement(const Product& product, DataType type, bool is_depthwise);

  /// Adds the copies that pack `source`, the right factor, into the chain's output.
  void add_packing(Chain& chain, const Chain::Buffer& source) const;
  BlockedProduct blocked(const Product& product, const Method& method) const;

  bool is_depthwise;
  View right;  ///< As [matrices..., depth..., columns].
  int matrix_rank = 0;
  Panels panels;
};

}  // namespace tenon::cpu
