#pragma once

#include <optional>

#include "cpu/product/product.h"
#include "cpu/product/requantization.h"
#include "cpu/tile_program.h"

namespace tenon::cpu {

/// A product's tail. The multiplying loop does an Activation itself; any other runs on the sums while they
/// are still in the cache.
class Tail {
 public:
  /// Whether an element's place in the output gives its place in each extra.
  static bool can_follow(const Product& product);

  Tail(const Product& product, DataType sum_type);

  const Activation* activation() const { return activation_ ? &*activation_ : nullptr; }
  bool has_program() const { return program_.has_value(); }
  /// Whether apply() costs so little to start that it can take each panel's sums from the first cache.
  bool takes_panels() const { return requantizing_.has_value(); }

  /// Finishes `columns` elements of the output from `start` plus each of the offsets on. `sums` is a
  /// matrix with rows `sum_stride` apart, or null if they lie in the output.
  void apply(const ProductAddresses& addresses, void* sums, int64_t sum_stride, int64_t start,
             const int64_t* offsets, int64_t rows, int64_t columns) const;

 private:
  /// An operand as a matrix of all positions by channels.
  struct Matrix {
    int64_t row_stride;
    int64_t column_stride;
    int64_t element_size;
  };

  void requantize(const RequantizingTail& tail, const ProductAddresses& addresses, int64_t start,
                  SumBlock block) const;

  std::optional<RequantizingTail> requantizing_;
  std::optional<Activation> activation_;
  std::optional<TileProgram> program_;
  int64_t sum_size_;
  Matrix output_;
  std::vector<Matrix> extras_;
};

}  // namespace tenon::cpu
