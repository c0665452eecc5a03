#include "cpu/window.h"

#include <algorithm>

namespace tenon::cpu {
namespace {

struct Tap {
  int64_t number;
  int64_t input;  ///< The coordinate that it reads for the first output.
};

/// Evenly spaced outputs along one axis, whose inputs are evenly spaced too.
struct Span {
  int64_t first_output;
  int64_t output_step;
  int64_t count;
  int64_t input_step;
  std::vector<Tap> taps;
  int64_t padded_taps = 0;
};

/// Cuts a span wherever a tap enters or leaves the input or its pads, and keeps the taps inside.
void split(const Span& whole, int64_t extent, int64_t before, int64_t after, std::vector<Span>& parts) {
  Dims cuts = {0, whole.count};
  for (const Tap& tap : whole.taps) {
    for (const int64_t edge : {-before, int64_t{0}, extent, extent + after}) {
      if (edge > tap.input)
        cuts.push_back(std::min(divide_up(edge - tap.input, whole.input_step), whole.count));
    }
  }
  std::sort(cuts.begin(), cuts.end());
  for (size_t i = 1; i < cuts.size(); ++i) {
    if (cuts[i] == cuts[i - 1]) continue;
    Span part{whole.first_output + cuts[i - 1] * whole.output_step, whole.output_step, cuts[i] - cuts[i - 1],
              whole.input_step};
    for (const Tap& tap : whole.taps) {
      const int64_t input = tap.input + cuts[i - 1] * whole.input_step;
      if (input >= 0 && input < extent) part.taps.push_back({tap.number, input});
      if (input >= -before && input < extent + after) ++part.padded_taps;
    }
    parts.push_back(std::move(part));
  }
}

std::vector<Span> find_spans(const Window& window, size_t axis, int64_t input_extent, int64_t output_extent) {
  const int64_t stride = window.strides[axis];
  const int64_t before = window.pads_before[axis];
  std::vector<Span> spans;
  if (!window.is_transposed) {
    Span all{0, 1, output_extent, stride};
    for (int64_t tap = 0; tap < window.size[axis]; ++tap) {
      all.taps.push_back({tap, tap * window.dilations[axis] - before});
    }
    split(all, input_extent, before, window.pads_after[axis], spans);
    return spans;
  }
  // Outputs one stride apart get the same taps: each such phase is a plain convolution.
  for (int64_t phase = 0; phase < std::min(stride, output_extent); ++phase) {
    Span all{phase, stride, divide_up(output_extent - phase, stride), 1};
    for (int64_t tap = 0; tap < window.size[axis]; ++tap) {
      const int64_t reach = phase + before - tap * window.dilations[axis];
      if (reach % stride == 0) all.taps.push_back({tap, reach / stride});
    }
    split(all, input_extent, 0, 0, spans);
  }
  return spans;
}

}  // namespace

Window::Window(const ir::Window& window, ir::SymbolValues symbols, bool is_transposed)
    : size(window.size),
      strides(window.strides),
      dilations(window.dilations),
      pads_before(evaluate(window.pads_before, symbols)),
      pads_after(evaluate(window.pads_after, symbols)),
      is_transposed(is_transposed) {}

std::vector<Region> find_regions(const Window& window, const View& input, const View& output) {
  std::vector<Region> regions = {{.positions = Nest::over({input, output}, {0}), .segments = {{0, 0, 1}}}};
  for (size_t axis = 0; axis < window.size.size(); ++axis) {
    const int64_t input_stride = input.strides[axis + 2];
    const int64_t output_stride = output.strides[axis + 2];
    const std::vector<Span> spans = find_spans(window, axis, input.shape[axis + 2], output.shape[axis + 2]);
    std::vector<Region> refined;
    for (const Region& outer : regions) {
      for (const Span& span : spans) {
        Region& region = refined.emplace_back(Region{.positions = outer.positions});
        region.positions.add(
            {span.count, {span.input_step * input_stride, span.output_step * output_stride}});
        region.output_offset = outer.output_offset + span.first_output * output_stride;
        region.tap_extents = outer.tap_extents;
        region.tap_extents.push_back(std::ssize(span.taps));
        region.padded_taps = outer.padded_taps * span.padded_taps;
        for (const Segment& segment : outer.segments) {
          for (const Tap& tap : span.taps) {
            region.segments.push_back(
                {segment.left + tap.input * input_stride, segment.depth * window.size[axis] + tap.number, 1});
          }
        }
      }
    }
    regions = std::move(refined);
  }
  return regions;
}

}  // namespace tenon::cpu
