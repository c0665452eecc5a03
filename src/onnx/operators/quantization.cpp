#include "onnx/operators/quantization.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "onnx/import.h"
#include "onnx/operators/families.h"
#include "onnx/operators/window.h"

namespace tenon::onnx {
namespace {

/// Absent if the zero point is known to be 0, so that its terms are left out.
Expr offset_of(const Expr& zero_point, DataType type) {
  if (!zero_point) return {};
  const std::optional<Tensor> known = zero_point.builder().known_tensor(zero_point.value());
  const bool is_zero =
      known && std::ranges::all_of(known->bytes(), [](std::byte byte) { return byte == std::byte{0}; });
  return is_zero ? Expr() : zero_point.cast(type);
}

Expr parameter(Call& call, int input) {
  return spread_parameter(call.optional(input), call.peek(0), call.integer("axis", 1),
                          call.integer("block_size", 0));
}

Results quantize_linear(Call& call) {
  const DataType type = call.has(2) ? call.peek(2).onnx_type() : call.type("output_dtype", DataType::uint8);
  const DataType scale_type = call.peek(1).type();
  const DataType precision = call.type("precision", is_floating(scale_type) ? scale_type : DataType::float32);
  const Expr scaled = call[0].cast(precision) / parameter(call, 1).cast(precision);
  return to_codes(scaled, parameter(call, 2), type, {call.flag("saturate", true)});
}

Results dequantize_linear(Call& call) {
  const Quantized x{call[0], parameter(call, 1), parameter(call, 2)};
  Datum y = dequantize(x).cast(call.type("output_dtype", call.peek(1).type()));
  y.quantized = std::make_shared<Quantized>(x);
  return {y};
}

Results dynamic_quantize(Call& call) {
  const Quantized y = quantize_by_range(call[0]);
  return {y.codes, y.scale, y.zero_point};
}

Expr by_rows(const Expr& parameter) {
  if (!parameter || parameter.rank() == 0) return parameter;
  return parameter.size() == 1   ? parameter.reshape({})
         : parameter.rank() == 1 ? parameter.unsqueeze(1)
                                 : parameter;
}

Expr by_columns(const Expr& parameter) {
  return parameter && parameter.size() == 1 ? parameter.reshape({}) : parameter;
}

Expr integer_conv(const Call& call, const Quantized& x, const Quantized& filter) {
  const Expr input_offset = offset_of(x.zero_point, DataType::int32);
  const Expr filter_offset = offset_of(filter.zero_point, DataType::int32);
  const int64_t groups = call.positive("group", 1);
  Sliding sliding = slide_window(call, filter_size(filter.codes), spatial_shape(x.codes));
  // Padding stands for 0, so it holds the zero point.
  Expr input = x.codes;
  for (int axis = 0; input_offset && axis < sliding.rank(); ++axis) {
    input = input.pad(axis + 2, std::exchange(sliding.window.pads_before[axis], 0),
                      std::exchange(sliding.window.pads_after[axis], 0), x.zero_point.reshape({}));
  }
  const auto centered_product = [&](const Expr& weights) {
    const Expr y = input.with(call.builder().conv(input.value(), weights.value(), sliding.window, groups));
    if (!input_offset) return y;
    return y - input_offset.reshape({}) *
                   weights.cast(DataType::int32).sum(axis_range(1, y.rank())).along(1, y.rank());
  };
  const Expr y = centered_product(filter.codes);
  if (!filter_offset) return y;
  const Expr ones =
      filter.codes.like(1).broadcast(joined({groups}, part_of(filter.codes.shape(), 1, y.rank())));
  return y - spread_parameter(filter_offset, y, 1) *
                 centered_product(ones).repeat(1, ir::floor_div(y.dim(1), groups));
}

Expr requantize(Call& call, const Expr& y) {
  return to_codes(y / call[6].reshape({}).widened(), call[7].reshape({}), call.peek(7).onnx_type());
}

Expr scaled_conv(const Call& call, const Quantized& x, const Quantized& filter, const Expr& bias) {
  const Expr sums = add_channel_bias(integer_conv(call, x, filter), bias);
  return sums.cast(DataType::float32) *
         (x.scale.reshape({}).widened() * spread_parameter(filter.scale, sums, 1).widened());
}

/// The 8-bit codes behind an input, if their parameters vary along no axis but `axis`.
std::optional<Quantized> codes_behind(Call& call, int input, std::optional<int> axis = {}) {
  const std::shared_ptr<const Quantized> x = call.datum(input).quantized;
  if (!x || call.region().is_pinned_fp32() || x->codes.rank() < 2 || bit_width(x->codes.type()) != 8)
    return std::nullopt;
  for (const Expr& parameter : {x->scale, x->zero_point}) {
    if (parameter && parameter.rank() > 0 && !(axis && parameter.size() == parameter.dim(*axis)))
      return std::nullopt;
  }
  Region& region = call.region();
  const Quantized own{region.adopt(x->codes), region.adopt(x->scale), region.adopt(x->zero_point)};
  const bool can_multiply = !is_floating(own.codes.type()) || (call.options().multiplies_float8 &&
                                                               !offset_of(own.zero_point, DataType::float32));
  return can_multiply ? std::optional(own) : std::nullopt;
}

/// Tensor cores take float8 only in plain products: no batch of matrices, and no groups.
bool can_multiply_codes(const std::optional<Quantized>& a, const std::optional<Quantized>& b, bool is_plain) {
  if (!a || !b || is_floating(a->codes.type()) != is_floating(b->codes.type())) return false;
  return is_plain || !is_floating(a->codes.type());
}

Expr scaled_sums(const Expr& sums, const Quantized& a, const Quantized& b) {
  return sums.cast(DataType::float32) * (by_rows(a.scale).widened() * by_columns(b.scale).widened());
}

Quantized transposed(const Quantized& x) {
  const auto turned = [](const Expr& each) { return each && each.rank() > 0 ? each.transposed() : each; };
  return {turned(x.codes), turned(x.scale), turned(x.zero_point)};
}

Results quantized_conv(Call& call) {
  return requantize(call,
                    scaled_conv(call, quantized_input(call, 0), quantized_input(call, 3), call.optional(8)));
}

Results quantized_matmul(Call& call) {
  return requantize(call, scaled_matmul(quantized_input(call, 0), quantized_input(call, 3)));
}

constexpr Operator kOperators[] = {
    {"ConvInteger",
     [](Call& call) -> Results {
       return integer_conv(call, {call[0], {}, call.optional(2)}, {call[1], {}, call.optional(3)});
     }},
    {"DequantizeLinear", dequantize_linear,
     "A Conv, MatMul or Gemm of two such 8-bit integer tensors multiplies the integers, unless scales go by "
     "block. So does one of two `float8_e4m3fn` tensors, in an fp16 or bf16 engine on a GPU that has the "
     "type."},
    {"DynamicQuantizeLinear", dynamic_quantize},
    {"MatMulInteger",
     [](Call& call) -> Results {
       return integer_matmul({call[0], {}, call.optional(2)}, {call[1], {}, call.optional(3)});
     }},
    {"QLinearConv", quantized_conv},
    {"QLinearMatMul", quantized_matmul},
    {"QuantizeLinear", quantize_linear},
};

}  // namespace

Quantized quantized_input(Call& call, int first) {
  return {call[first], call[first + 1], call.optional(first + 2)};
}

Expr spread_parameter(const Expr& parameter, const Expr& x, int64_t axis, int64_t block_size) {
  if (!parameter) return {};
  if (parameter.size() == 1) return parameter.reshape({});
  const int along = resolve_axis(axis, x.rank());
  if (block_size <= 0) return parameter.reshape({x.dim(along)}).along(along, x.rank());
  return parameter.repeat(along, block_size).slice(along, 0, x.dim(along)).broadcast(x.shape());
}

Expr dequantize(const Quantized& x) {
  const Expr values = x.codes.cast(DataType::float32);
  const Expr offset = offset_of(x.zero_point, DataType::float32);
  return (offset ? values - offset : values) * x.scale.cast(DataType::float32);
}

Expr to_codes(const Expr& x, const Expr& zero_point, DataType type, Rounding rounding) {
  Expr y = is_floating(type) ? x.widened() : round(x.widened());
  if (const Expr offset = offset_of(zero_point, y.type())) y = y + offset;
  if (is_floating(type)) return convert(y, type, rounding);
  const double count = std::ldexp(1.0, bit_width(type));
  const double lowest = is_signed(type) ? -count / 2 : 0;
  return convert(clamp(y, lowest, lowest + count - 1), type);
}

Quantized quantize_by_range(const Expr& x) {
  const Expr low = minimum(x.flat().reduce(Reduction::min, {0}), 0).reshape({});
  const Expr high = maximum(x.flat().reduce(Reduction::max, {0}), 0).reshape({});
  const Expr scale = where(equal(low, high), 1, (high - low) / 255);
  const Expr zero_point = to_codes(-low / scale, {}, DataType::uint8);
  return {to_codes(x / scale, zero_point, DataType::uint8), scale, zero_point};
}

// The products stay 8-bit; the zero points come out as sums over rows and columns.
Expr integer_matmul(const Quantized& a, const Quantized& b) {
  if (a.codes.rank() == 1) {
    return integer_matmul({a.codes.unsqueeze(0), {}, a.zero_point}, b).squeeze(b.codes.rank() == 1 ? -1 : -2);
  }
  if (b.codes.rank() == 1) return integer_matmul(a, {b.codes.unsqueeze(1), {}, b.zero_point}).squeeze(-1);
  const Expr row_offset = by_rows(offset_of(a.zero_point, DataType::int32));
  const Expr column_offset = by_columns(offset_of(b.zero_point, DataType::int32));
  Expr y = matmul(a.codes, b.codes);
  if (row_offset) y = y - row_offset * b.codes.cast(DataType::int32).sum({-2});
  if (!column_offset) return y;
  const Expr row_sums = a.codes.cast(DataType::int32).sum({-1});
  return y - column_offset * (row_offset ? row_sums - row_offset * a.codes.dim(-1) : row_sums);
}

Expr scaled_matmul(const Quantized& a, const Quantized& b, const Expr& bias) {
  if (is_floating(a.codes.type()) || is_floating(b.codes.type())) {
    return matmul(dequantize({a.codes, by_rows(a.scale), by_rows(a.zero_point)}), dequantize(b));
  }
  return scaled_sums(bias ? integer_matmul(a, b) + bias : integer_matmul(a, b), a, b);
}

Expr conv_on_codes(Call& call) {
  const std::optional<Quantized> x = codes_behind(call, 0);
  const std::optional<Quantized> filter = codes_behind(call, 1, 0);
  if (!can_multiply_codes(x, filter, call.integer("group", 1) == 1)) return {};
  return scaled_conv(call, *x, *filter, {}).cast(call.peek(0).type());
}

Expr matmul_on_codes(Call& call, bool transposes_a, bool transposes_b) {
  const std::optional<Quantized> a = codes_behind(call, 0);
  const std::optional<Quantized> b = codes_behind(call, 1, transposes_b ? -2 : -1);
  if (!can_multiply_codes(a, b, call.peek(1).rank() == 2)) return {};
  const Quantized left = transposes_a ? transposed(*a) : *a;
  const Quantized right = transposes_b ? transposed(*b) : *b;
  return scaled_sums(integer_matmul(left, right), left, right).cast(call.peek(0).type());
}

OperatorFamily quantization_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
