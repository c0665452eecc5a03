#include "onnx/operators/activations.h"
#include "onnx/operators/families.h"
#include "onnx/operators/quantization.h"
#include "onnx/operators/window.h"

namespace tenon::onnx {
namespace {

constexpr std::string_view kExpandsWeights =
    "The weights are expanded when the engine loads, so they save no memory.";

int field_bits(const Call& call) {
  const int64_t bits = call.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    fail(Status::not_supported, "bits must be 2, 4 or 8, but it is {}", bits);
  return static_cast<int>(bits);
}

Results matmul_n_bits(Call& call) {
  if (call.flag("weight_prepacked")) fail(Status::not_supported, "prepacked weights are not supported");
  const int bits = field_bits(call);
  const int64_t columns = call.positive("N");
  const int64_t depth = call.positive("K");
  const int64_t block = call.positive("block_size");
  const auto by_column = [&](const Expr& x) {
    return x.reshape({columns, ir::floor_div(x.size(), columns)});
  };
  const Expr codes = unpack_fields(by_column(call[1]), bits).slice(1, 0, depth);
  const auto spread = [&](const Expr& blocks) {
    return call.has(4) ? blocks.take(1, call[4].slice(0, 0, depth))
                       : blocks.repeat(1, block).slice(1, 0, depth);
  };
  Expr zero_points = codes.like(1 << (bits - 1));
  if (call.has(3))
    zero_points = spread(is_floating(call.peek(3).type()) ? by_column(call[3])
                                                          : unpack_fields(by_column(call[3]), bits));
  const Expr weights = dequantize({codes, spread(by_column(call[2])), zero_points});
  const Expr y = matmul(call[0], weights.cast(call.peek(0).type()).transposed());
  return call.has(5) ? y + call[5] : y;
}

Results matmul_bnb4(Call& call) {
  // The values of bitsandbytes' FP4 and NF4 codes.
  const std::vector<float> fp4 = {0,     1.0F / 192,  2.0F / 3,  1,  1.0F / 3,  0.5,  1.0F / 6,  0.25,
                                  -0.0F, -1.0F / 192, -2.0F / 3, -1, -1.0F / 3, -0.5, -1.0F / 6, -0.25};
  const std::vector<float> nf4 = {
      -1,         -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
      0.0795803F, 0.1609302F,  0.2461123F,   0.33791524F,  0.44070983F,  0.562617F,    0.72295684F,   1};
  if (!call.flag("transB", true)) fail(Status::not_supported, "transB must be 1");
  const Shape shape = {call.positive("N"), call.positive("K")};
  // The high half of each byte comes first.
  const Expr codes =
      unpack_fields(call[1].flat().unsqueeze(1), 4).reversed(1).flat().slice(0, 0, ir::product(shape));
  const Expr values =
      constant(call.builder(), Tensor::of({16}, call.flag("quant_type") ? nf4 : fp4)).take(0, codes);
  const Expr weights =
      values * spread_parameter(call[2].flat().widened(), values, 0, call.positive("block_size"));
  return matmul(call[0], weights.cast(call.peek(0).type()).reshape(shape).transposed());
}

Results gather_block_quantized(Call& call) {
  const bool is_packed = call.peek(0).onnx_type() == DataType::uint8;
  const int bits = is_packed ? field_bits(call) : 8;
  const Expr codes = unpack_fields(call[0], bits);
  const int gather_axis = resolve_axis(call.integer("gather_axis", 0), codes.rank());
  const auto gathered = [&](const Expr& blocks) {
    return spread_parameter(blocks, codes, call.integer("quantize_axis", 1), call.positive("block_size", 128))
        .broadcast(codes.shape())
        .take(gather_axis, call[1]);
  };
  const Expr zero_points = call.has(3)
                               ? gathered(unpack_fields(call[3], bits).slice(-1, 0, call.peek(2).dim(-1)))
                               : codes.like(is_packed ? 1 << (bits - 1) : 0);
  return dequantize({codes.take(gather_axis, call[1]), gathered(call[2]), zero_points})
      .cast(call.peek(2).type());
}

Expr with_bias(Call& call, const Expr& product, int bias) {
  return call.has(bias) ? product + call[bias] : product;
}

Results dynamic_matmul(Call& call) {
  return with_bias(call, scaled_matmul(quantize_by_range(call[0]), quantized_input(call, 1)), 4);
}

Results integer_matmul_to_float(Call& call) {
  const Expr y = scaled_matmul({call[0], call[2], call.optional(4)}, {call[1], call[3], call.optional(5)});
  return with_bias(call, y.cast(call.peek(2).type()), 6);
}

/// Quantises by the scale at `input` and the zero point after it.
Expr requantize(Call& call, const Expr& y, int input, DataType type) {
  const Expr zero_point = call.has(input + 1) ? call[input + 1].reshape({}) : Expr();
  return to_codes(y / call[input].reshape({}), zero_point, zero_point ? zero_point.type() : type);
}

Results quantized_gemm(Call& call) {
  Quantized a = quantized_input(call, 0);
  Quantized b = quantized_input(call, 3);
  if (call.flag("transA")) a.codes = a.codes.transposed();
  if (call.flag("transB")) b.codes = b.codes.transposed();
  const Expr y = scaled_matmul(a, b, call.optional(6)) * call.real("alpha", 1);
  return call.has(7) ? requantize(call, y, 7, a.codes.type()) : y;
}

Expr real_input(Call& call, int first) { return dequantize(quantized_input(call, first)); }

template <ScalarOp op>
Results quantized_binary(Call& call) {
  return requantize(call, apply(op, real_input(call, 0), real_input(call, 3)), 6, call.peek(0).type());
}

template <Expr (*function)(const Call&, const Expr&)>
Results quantized_unary(Call& call) {
  return requantize(call, function(call, real_input(call, 0)), 3, call.peek(0).type());
}

Expr named_activation(const Call& call, const Expr& x) {
  Activation activation =
      activation_named(std::string_view(call.node().op_type).substr(std::size("QLinear") - 1));
  activation.alpha = call.real("alpha", activation.alpha);
  return activation(x);
}

Expr global_average(const Call& call, const Expr& x) {
  return x.reduce(Reduction::mean,
                  call.flag("channels_last") ? axis_range(1, x.rank() - 1) : axis_range(2, x.rank()));
}

Expr window_average(const Call& call, const Expr& x) {
  const int channel_axis = call.flag("channels_last") ? -1 : 1;
  return pool(call, x.move_axis(channel_axis, 1), Reduction::mean).move_axis(1, channel_axis);
}

Expr probabilities(const Call& call, const Expr& x) {
  const int axis = call.axis(x.rank(), -1);
  return softmax(call.integer("opset") < 13 ? x.merge_axes(axis, x.rank() - axis) : x, axis)
      .reshape(x.shape());
}

Results quantized_concat(Call& call) {
  Exprs parts;
  for (int first = 2; first < call.input_count(); first += 3) parts.push_back(real_input(call, first));
  return requantize(call, concat(parts, call.axis(call.peek(2).rank())), 0, call.peek(2).type());
}

Results as_standard(Call& call) { return find_operator("", call.node().op_type)->import(call); }

constexpr Operator kOperators[] = {
    {"DequantizeLinear", as_standard},
    {"DynamicQuantizeLSTM", [](Call& call) { return find_operator("", "LSTM")->import(call); }},
    {"DynamicQuantizeMatMul", dynamic_matmul},
    {"GatherBlockQuantized", gather_block_quantized, kExpandsWeights},
    {"MatMulBnb4", matmul_bnb4, kExpandsWeights},
    {"MatMulIntegerToFloat", integer_matmul_to_float},
    {"MatMulNBits", matmul_n_bits, kExpandsWeights},
    {"QGemm", quantized_gemm},
    {"QLinearAdd", quantized_binary<ScalarOp::add>},
    {"QLinearAveragePool", quantized_unary<window_average>},
    {"QLinearConcat", quantized_concat},
    {"QLinearGlobalAveragePool", quantized_unary<global_average>},
    {"QLinearLeakyRelu", quantized_unary<named_activation>},
    {"QLinearMul", quantized_binary<ScalarOp::mul>},
    {"QLinearSigmoid", quantized_unary<named_activation>},
    {"QLinearSoftmax", quantized_unary<probabilities>},
    {"QuantizeLinear", as_standard},
};

}  // namespace

OperatorFamily microsoft_quantized_operators() { return {kMicrosoftDomain, kOperators}; }

}  // namespace tenon::onnx
