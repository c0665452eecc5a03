#pragma once

#include "tenon/engine.h"

namespace tenon::cli {

/// The best that Tenon's own kernels reach on a device, on work that suits them.
struct PeakRates {
  double operations_per_ms = 0;  ///< Of a large square product.
  double bytes_per_ms = 0;       ///< Of an elementwise layer, at the size that the caches serve best.
  double least_layer_ms = 0;     ///< What a layer with next to no work is timed at.

  /// Raises the rates to those of a layer that did better.
  void admit(const LayerCost& cost, double milliseconds);
  double floor_ms(const LayerCost& cost) const;
};

/// In the engine's precision. It takes a second or so.
PeakRates measure_peak_rates(const Engine& engine, int threads);

}  // namespace tenon::cli
