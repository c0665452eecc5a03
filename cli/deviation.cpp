#include "deviation.h"

#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "tenon/debug_listener.h"

namespace tenon::cli {
namespace {

/// Attention masks spell "minus infinity" as the lowest value of their type, which differs between
/// precisions.
bool are_both_masked(double value, double expected) { return expected <= -1e30 && value <= -6e4; }

}  // namespace

Deviation deviation_of(const Tensor& tensor, const Tensor& reference) {
  Deviation deviation{.has_other_shape = tensor.shape() != reference.shape()};
  if (deviation.has_other_shape) return deviation;
  const std::vector<double> values = to_doubles(tensor);
  const std::vector<double> expected = to_doubles(reference);
  for (size_t i = 0; i < values.size(); ++i) {
    if (are_both_masked(values[i], expected[i])) continue;
    if (std::isfinite(expected[i]))
      deviation.magnitude = std::max(deviation.magnitude, std::abs(expected[i]));
    if (std::isfinite(values[i]) && std::isfinite(expected[i])) {
      deviation.max_error = std::max(deviation.max_error, std::abs(values[i] - expected[i]));
    } else if (values[i] != expected[i] && !(std::isnan(values[i]) && std::isnan(expected[i]))) {
      ++deviation.non_finite_count;
    }
  }
  return deviation;
}

std::string to_string(const Deviation& deviation) {
  if (deviation.has_other_shape) return "its shape differs";
  return format("error {:.3g}, which is {:.3g} of the fp32 magnitude {:.6g}{}", deviation.max_error,
                deviation.relative_error(), deviation.magnitude,
                deviation.non_finite_count > 0
                    ? format("; {} values are NaN or infinite on one side only", deviation.non_finite_count)
                    : "");
}

}  // namespace tenon::cli
