#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "check.h"
#include "tenon/debug_listener.h"

namespace tenon::conformance {
namespace {

struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

Tolerance tolerance_for(const Tensor& expected, const Settings& settings) {
  const DataType type = expected.type();
  if (!is_floating(type)) return {};
  if (settings.onnx_tolerance) return {1e-7, type == DataType::bfloat16 ? 0x1p-6 : 1e-3};

  const Precision precision = settings.build.precision;
  double fraction = precision == Precision::fp32 && bit_width(type) >= 32 ? 2e-4 : 2e-2;
  // bfloat16 keeps three bits fewer than float16.
  if (precision == Precision::bf16) fraction *= 8;
  const TensorStatistics range = statistics_of(expected);
  return {fraction * std::fmax(0, std::fmax(-range.min, range.max))};
}

}  // namespace

std::string difference(const Tensor& found, const Tensor& expected, const Settings& settings) {
  if (found.type() != expected.type() || found.shape() != expected.shape()) {
    return tenon::format("is {}{}, expected {}{}", to_string(found.type()), to_string(found.shape()),
                         to_string(expected.type()), to_string(expected.shape()));
  }
  const Tolerance tolerance = tolerance_for(expected, settings);
  const std::vector<double> values = to_doubles(found);
  const std::vector<double> wanted = to_doubles(expected);
  const auto bound = [&](size_t i) { return tolerance.absolute + tolerance.relative * std::abs(wanted[i]); };
  const auto is_right = [&](size_t i) {
    if (std::isnan(wanted[i])) return std::isnan(values[i]);
    if (std::isinf(wanted[i])) return values[i] == wanted[i];
    return std::abs(values[i] - wanted[i]) <= bound(i);
  };
  size_t count = 0;
  size_t first = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!is_right(i) && count++ == 0) first = i;
  }
  if (count > 0) {
    return tenon::format("has {} of {} elements wrong, first [{}] = {:.9g}, expected {:.9g} within {:.2g}",
                         count, values.size(), first, values[first], wanted[first], bound(first));
  }
  const bool is_wide_integer = !is_floating(found.type()) && bit_width(found.type()) == 64;
  if (is_wide_integer && !std::ranges::equal(found.bytes(), expected.bytes())) {
    return "has integers that are wrong in bits that a double does not hold";
  }
  return {};
}

}  // namespace tenon::conformance
