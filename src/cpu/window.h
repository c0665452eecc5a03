#pragma once

#include <vector>

#include "cpu/vector/kernels.h"
#include "cpu/view.h"
#include "ir/ops.h"

namespace tenon::cpu {

/// A window at concrete extents.
struct Window {
  Dims size;
  Dims strides;
  Dims dilations;
  Dims pads_before;
  Dims pads_after;
  bool is_transposed = false;

  Window(const ir::Window& window, ir::SymbolValues symbols, bool is_transposed);
};

/// Output positions whose windows meet the input with the same taps. The interior of an image is one region,
/// and each stretch of its border another, so no kernel tests for padding or multiplies by it.
struct Region {
  /// The positions, batch included. Operand 0 is the input and operand 1 the output.
  Nest positions;
  int64_t output_offset = 0;
  /// One of length 1 for each tap; `depth` is its row-major number in the window.
  std::vector<Segment> segments;
  Dims tap_extents;         ///< How many there are along each axis.
  int64_t padded_taps = 1;  ///< The taps that are inside the input or its stated pads.
};

/// For [N, C, spatial...] views. Every output position is in exactly one region.
std::vector<Region> find_regions(const Window& window, const View& input, const View& output);

}  // namespace tenon::cpu
