#pragma once

#include "tenon/tensor.h"

namespace tenon::cli {

/// How far a tensor is from its reference.
struct Deviation {
  double magnitude = 0;  ///< The reference's largest.
  double max_error = 0;
  double mean_error = 0;
  double cosine_similarity = 1;
  /// NaN and infinities where the reference has other values.
  int64_t non_finite_count = 0;
  bool has_other_shape = false;
  bool is_floating = true;

  bool overflows() const { return non_finite_count > 0; }
  double relative_error() const { return max_error == 0 ? 0 : max_error / magnitude; }
  bool exceeds(double tolerance) const {
    return has_other_shape || overflows() || relative_error() > tolerance;
  }
};

Deviation deviation_of(const Tensor& tensor, const Tensor& reference);
std::string to_string(const Deviation& deviation);

}  // namespace tenon::cli
