#include <numbers>

#include "onnx/operators/axes.h"
#include "onnx/operators/families.h"

namespace tenon::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr std::string_view kByProduct =
    "A matrix product, so time and memory grow with the square of the length.";

/// The transform of `length` of [..., samples, 1 or 2], as [..., bins, 2].
Expr fourier(const Expr& x, const Extent& length, const Extent& bins, bool is_inverse) {
  const int64_t parts = x.fixed_dim(-1);
  check(parts == 1 || parts == 2, "the last axis of {} must have 1 or 2 elements", x.shape());
  ir::Builder& builder = x.builder();
  const Expr steps = iota(builder, x.dim(-2)).unsqueeze(1) * iota(builder, bins) % length;
  const Expr angles = steps.cast(DataType::float64) * (is_inverse ? kTurn : -kTurn) / length;
  const Expr cosines = cos(angles).cast(x.type());
  const Expr sines = sin(angles).cast(x.type());
  Exprs basis = {stack({cosines, sines}, -1)};
  if (parts == 2) basis.push_back(stack({-sines, cosines}, -1));
  const Expr y = matmul(x.merge_axes(-2, 2), stack(basis, 1).merge_axes(0, 2).merge_axes(1, 2))
                     .split_axis(-1, {bins, 2});
  return is_inverse ? y / length : y;
}

Extent one_sided_bins(const Extent& length) { return ir::floor_div(length, 2) + 1; }

Results discrete_fourier(Call& call) {
  const Expr input = call[0].widened();
  const Extent named = call.has(2) ? call.extent(2) : call.integer("axis", call.opset() < 20 ? 1 : -2);
  const Shape signals = part_of(input.shape(), 0, input.rank() - 1);
  const AxisList axis(call.builder(), {from_end_if_negative(named, input.rank())}, input.rank() - 1);
  Expr x = input.reshape(joined(axis.around(signals), {input.dim(-1)})).move_axis(1, 2);
  const bool is_inverse = call.flag("inverse");
  const bool mirrors = is_inverse && call.flag("onesided");
  const Extent length = call.has(1) ? call.size(1) : mirrors ? 2 * (x.dim(2) - 1) : x.dim(2);
  x = x.slice(2, 0, ir::min(x.dim(2), mirrors ? one_sided_bins(length) : length));
  // Each bin but the first and the middle one also stands for its conjugate.
  if (mirrors) x = where(equal(x.positions(2) * 2 % length, 0), x, x * 2);
  Expr y =
      fourier(x, length, call.flag("onesided") && !is_inverse ? one_sided_bins(length) : length, is_inverse);
  if (mirrors) y = y.slice(3, 0, 1);
  Shape shape;
  for (int d = 0; d < std::ssize(signals); ++d) shape.push_back(axis.value_for(d, {y.dim(2)}, signals[d]));
  return y.move_axis(2, 1).reshape(joined(shape, {y.dim(3)})).cast(call.peek(0).type());
}

Results short_time_fourier(Call& call) {
  const Expr signal = call.peek(0).rank() == 2 ? call[0].unsqueeze(2) : call[0];
  const Extent step = call.size(1);
  const Extent length = call.has(2) ? call.peek(2).dim(0) : call.has(3) ? call.size(3) : signal.dim(1);
  call.builder().require(ir::min(ir::is_less(0, step), ir::is_less(length, signal.dim(1) + 1)),
                         "frames of length and step {} do not fit the signal {}",
                         {{length, step}, signal.shape()});
  const Expr starts =
      iota(call.builder(), ir::max(ir::floor_div(signal.dim(1) - length, step) + 1, 0)) * step;
  Expr frames = signal.take(1, starts.unsqueeze(1) + iota(call.builder(), length)).widened();
  if (call.has(2)) frames = frames * call[2].widened().unsqueeze(1);
  return fourier(frames, length, call.flag("onesided", true) ? one_sided_bins(length) : length, false)
      .cast(signal.type());
}

Results cosine_window(Call& call, double level, double first, double second) {
  const Extent size = call.size(0);
  const Expr angles = iota(call.builder(), size).cast(DataType::float64) * kTurn /
                      (call.flag("periodic", true) ? size : size - 1);
  return (level - cos(angles) * first + cos(angles * 2) * second)
      .cast(call.type("output_datatype", DataType::float32));
}

Results mel_weights(Call& call) {
  const auto number = [&](int input) { return call[input].reshape({}).cast(DataType::float64); };
  const auto counting = [&](const Extent& count) {
    return iota(call.builder(), count).cast(DataType::float64);
  };
  const Extent bands = call.size(0);
  const Extent length = call.size(1);
  // The mel scale is a multiple of this logarithm, which spaces the bands the same.
  const Expr lowest = log(number(3) / 700 + 1);
  const Expr spacing = (log(number(4) / 700 + 1) - lowest) / (bands + 2);
  const Expr edges =
      floor((exp(counting(bands + 2) * spacing + lowest) - 1) * 700 * (length + 1) / number(2));
  const Expr left = edges.slice(0, 0, bands);
  const Expr peak = edges.slice(0, 1, bands);
  const Expr right = edges.slice(0, 2, bands);
  const Expr bin = counting(one_sided_bins(length)).unsqueeze(1);
  const Expr slope = where(bin < peak, (bin - left) / (peak - left), (right - bin) / (right - peak));
  return where(equal(bin, peak), 1, where((bin > left) & (bin < right), slope, 0))
      .cast(call.type("output_datatype", DataType::float32));
}

constexpr Operator kOperators[] = {
    {"BlackmanWindow", [](Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }},
    {"DFT", discrete_fourier, kByProduct},
    {"HammingWindow", [](Call& call) { return cosine_window(call, 25.0 / 46, 21.0 / 46, 0); }},
    {"HannWindow", [](Call& call) { return cosine_window(call, 0.5, 0.5, 0); }},
    {"MelWeightMatrix", mel_weights},
    {"STFT", short_time_fourier, kByProduct},
};

}  // namespace

OperatorFamily signal_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
