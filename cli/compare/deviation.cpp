#include "compare/deviation.h"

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
  Deviation deviation{.has_other_shape = tensor.shape() != reference.shape(),
                      .is_floating = is_floating(tensor.type())};
  if (deviation.has_other_shape) return deviation;
  const std::vector<double> values = to_doubles(tensor);
  const std::vector<double> expected = to_doubles(reference);
  double count = 0;
  double dot = 0;
  double squares = 0;
  double expected_squares = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (are_both_masked(values[i], expected[i])) continue;
    if (std::isfinite(expected[i]))
      deviation.magnitude = std::max(deviation.magnitude, std::abs(expected[i]));
    if (std::isfinite(values[i]) && std::isfinite(expected[i])) {
      const double error = std::abs(values[i] - expected[i]);
      deviation.max_error = std::max(deviation.max_error, error);
      deviation.mean_error += error;
      ++count;
      dot += values[i] * expected[i];
      squares += values[i] * values[i];
      expected_squares += expected[i] * expected[i];
    } else if (values[i] != expected[i] && !(std::isnan(values[i]) && std::isnan(expected[i]))) {
      ++deviation.non_finite_count;
    }
  }
  if (deviation.max_error > 0) {
    deviation.mean_error /= count;
    deviation.cosine_similarity = dot == 0 ? 0 : dot / std::sqrt(squares) / std::sqrt(expected_squares);
  }
  return deviation;
}

std::string to_string(const Deviation& deviation) {
  if (deviation.has_other_shape) return "its shape differs";
  if (deviation.overflows()) {
    return format("{} values are NaN or infinite on one side only; the reference's magnitude is {:.6g}",
                  deviation.non_finite_count, deviation.magnitude);
  }
  return format(
      "largest error {:.3g}, which is {:.3g} of the reference's magnitude {:.6g}; mean error {:.3g}, cosine "
      "{:.6f}",
      deviation.max_error, deviation.relative_error(), deviation.magnitude, deviation.mean_error,
      deviation.cosine_similarity);
}

}  // namespace tenon::cli
