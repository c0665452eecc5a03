#include "page/floors.h"

#include <algorithm>

#include "timing.h"

namespace tenon::cli {
namespace {

/// Of the slowest layer, at its fastest.
double best_ms(const Engine& engine, const Dims& shape) {
  Tensor x(DataType::float32, shape);
  std::ranges::fill(x.values<float>(), 0.5F);
  Session session(engine, 0, {{"x", x}});
  double milliseconds = 1e-6;
  for (const LayerTimes& layer : time_layers(session, {.duration_s = 0.02}))
    milliseconds = std::max(milliseconds, layer.times.min());
  return milliseconds;
}

}  // namespace

double PeakRates::floor_ms(const LayerCost& cost) const {
  return std::max({least_layer_ms, cost.product_operations / operations_per_ms,
                   static_cast<double>(cost.moved_bytes) / bytes_per_ms});
}

void PeakRates::admit(const LayerCost& cost, double milliseconds) {
  if (milliseconds <= 0) return;
  least_layer_ms = std::min(least_layer_ms, milliseconds);
  operations_per_ms = std::max(operations_per_ms, cost.product_operations / milliseconds);
  bytes_per_ms = std::max(bytes_per_ms, static_cast<double>(cost.moved_bytes) / milliseconds);
}

PeakRates measure_peak_rates(const Engine& engine, int threads) {
  const bool is_gpu = engine.device().location() == Location::device;
  BuildOptions options{.backend = engine.backend(), .device = engine.device().number(), .threads = threads};
  PeakRates rates;

  const int64_t most = is_gpu ? 1 << 26 : 1 << 22;
  options.profiles = {{.shapes = {{"x", {{1}, {most}, {most}}}}}};
  const Engine negate = build(
      Network().add_input("x", DataType::float32, {-1}).add_node({"Neg", {"x"}, {"y"}}).mark_output("y"),
      options);
  rates.least_layer_ms = best_ms(negate, {1});
  for (int64_t count = 1 << 14; count <= most; count *= 4)
    rates.bytes_per_ms =
        std::max(rates.bytes_per_ms, 8 * static_cast<double>(count) / best_ms(negate, {count}));

  const int64_t side = is_gpu ? 4096 : 512;
  Tensor weight(DataType::float32, {side, side});
  std::ranges::fill(weight.values<float>(), 1.0F / 1024);
  Network product;
  product.add_input("x", DataType::float32, {side, side}).add_weight("w", weight);
  options.profiles.clear();
  options.precision = engine.precision();
  rates.operations_per_ms =
      2 * static_cast<double>(side * side * side) /
      best_ms(build(product.add_node({"MatMul", {"x", "w"}, {"y"}}).mark_output("y"), options), {side, side});
  return rates;
}

}  // namespace tenon::cli
