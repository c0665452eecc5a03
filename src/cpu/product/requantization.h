#pragma once

#include <array>
#include <optional>

#include "cpu/product/product.h"
#include "cpu/vector/kernels.h"

namespace tenon::cpu {

/// A tail that is a Requantization, and where that finds its arrays among the product's extras.
struct RequantizingTail {
  /// An extra with one value for each channel, or else a literal.
  struct Term {
    int extra = -1;
    uint32_t bits = 0;
  };

  Requantization form;
  std::array<Term, Requantization::kTermCount> terms;
  int residual = -1;  ///< The extra, if there is one.
};

/// For a product with int32 sums. It matches only a tail that a Requantization computes bit for bit.
std::optional<RequantizingTail> match_requantization(const Product& product);

}  // namespace tenon::cpu
