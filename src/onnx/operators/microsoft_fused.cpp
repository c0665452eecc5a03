#include "onnx/operators/activations.h"
#include "onnx/operators/families.h"
#include "onnx/operators/linear.h"
#include "onnx/operators/normalization.h"
#include "onnx/operators/window.h"

namespace tenon::onnx {
namespace {

constexpr double kSkipEpsilon = 1e-12;

Expr plus_optional(const Expr& x, const Expr& bias) { return bias ? x + bias : x; }

template <ScalarOp op>
Results biased(Call& call) {
  return apply(op, plus_optional(call[0], call.optional(1)));
}

Results bias_split_gelu(Call& call) {
  const Expr sum = call[0] + call[1];
  const Expr halves = sum.split_axis(-1, {2, ir::floor_div(sum.dim(-1), 2)});
  return halves.at(-2, 0) * apply(ScalarOp::gelu, halves.at(-2, 1));
}

template <bool centered>
Results skip_norm(Call& call) {
  const Expr sum = plus_optional(call[0], call.optional(centered ? 4 : 3)) + call[1];
  const double epsilon = call.real("epsilon", kSkipEpsilon);
  const Expr y = normalize(sum, -1, epsilon, centered, call[2], centered ? call.optional(3) : Expr());
  if (!call.wants(1) && !call.wants(2)) return {y, Datum(), Datum(), sum};
  const auto [mean, inverse_deviation] = statistics_of(sum, -1, epsilon, centered);
  return {y, mean, inverse_deviation, sum};
}

Results embed_norm(Call& call) {
  const Expr tokens = call[0];
  Expr sum =
      call[2].take(0, tokens) + (call.has(8) ? call[3].take(0, call[8]) : call[3].slice(0, 0, tokens.dim(1)));
  if (call.has(1)) sum = sum + call[4].take(0, call[1]);
  const Expr lengths = call.has(7) ? call[7].sum({1}).squeeze(1) : tokens.like(0).broadcast({tokens.dim(0)});
  return {normalize(sum, -1, call.real("epsilon", kSkipEpsilon), true, call[5], call[6]), lengths, sum};
}

Results microsoft_group_norm(Call& call) {
  const int channel_axis = call.flag("channels_last", true) ? -1 : 1;
  const Expr y = normalize_groups(call[0].move_axis(channel_axis, 1), call.positive("groups"),
                                  call.real("epsilon", 1e-5), call[1], call[2])
                     .move_axis(1, channel_axis);
  return call.flag("activation") ? y * sigmoid(y) : y;
}

Results fused_matmul(Call& call) {
  const auto factor = [&](int input, std::string_view batch_flag, std::string_view flag) {
    const Expr x = call.flag(batch_flag) ? call[input].move_axis(0, -2) : call[input];
    return call.flag(flag) && x.rank() > 1 ? x.transposed() : x;
  };
  const Expr y = matmul(factor(0, "transBatchA", "transA"), factor(1, "transBatchB", "transB"));
  return call.real("alpha", 1) == 1 ? y : y * call.real("alpha");
}

Expr activated(const Call& call, const Expr& x) {
  if (!call.has("activation")) return x;
  Activation activation = activation_named(call.text("activation"));
  const std::vector<float> listed = call.reals("activation_params");
  activation.alpha = call.real("activation_alpha", listed.empty() ? activation.alpha : listed[0]);
  activation.beta = call.real(call.has("activation_gamma") ? "activation_gamma" : "activation_beta",
                              listed.size() < 2 ? activation.beta : listed[1]);
  return activation(x);
}

Results fused_conv(Call& call) {
  const Expr y = add_channel_bias(convolve(call, call[0], call[1]), call.optional(2));
  return activated(call, plus_optional(y, call.optional(3)));
}

Results channels_last_conv(Call& call) {
  const Expr y = convolve(call, call[0].move_axis(-1, 1), call[1].move_axis(-1, 1));
  return add_channel_bias(y, call.optional(2)).move_axis(1, -1);
}

constexpr Operator kOperators[] = {
    {"BiasAdd", [](Call& call) -> Results { return call[0] + call[1] + call[2]; }},
    {"BiasGelu", biased<ScalarOp::gelu>},
    {"BiasSplitGelu", bias_split_gelu},
    {"EmbedLayerNormalization", embed_norm},
    {"FastGelu", biased<ScalarOp::gelu_tanh>},
    {"FusedConv", fused_conv},
    {"FusedGemm", [](Call& call) -> Results { return activated(call, gemm(call)); }},
    {"FusedMatMul", fused_matmul},
    {"Gelu", biased<ScalarOp::gelu>},
    {"GroupNorm", microsoft_group_norm},
    {"NhwcConv", channels_last_conv},
    {"QuickGelu",
     [](Call& call) -> Results { return call[0] * sigmoid(call[0] * call.real("alpha", 1.702)); }},
    {"SkipLayerNormalization", skip_norm<true>},
    {"SkipSimplifiedLayerNormalization", skip_norm<false>},
};

}  // namespace

OperatorFamily microsoft_fused_operators() { return {kMicrosoftDomain, kOperators}; }

}  // namespace tenon::onnx
