#pragma once

#include "cpu/chain.h"
#include "cpu/vector/kernels.h"

namespace tenon::cpu {

/// The layout of packed right factors. Each matrix is cut into panels of columns, so that the multiplying
/// loop reads memory in order. A panel is dense and row-major, and the last one is padded with zeros to whole
/// vectors.
struct Panels {
  DataType type;
  int64_t matrices;
  int64_t depth;
  int64_t columns;

  int64_t padded_columns() const { return round_up(columns, vector_kernels().lanes); }
  int64_t matrix_size() const { return depth * padded_columns(); }
  int64_t bytes() const { return byte_size(type, matrices * matrix_size()); }

  /// Adds the copies that pack `source`. Its first `matrix_rank` axes number the matrices, its last one is
  /// the columns, and those between make up the depth.
  void add_packing(Chain& chain, const Chain::Buffer& source, int matrix_rank,
                   const Chain::Buffer& packed) const;
};

}  // namespace tenon::cpu
