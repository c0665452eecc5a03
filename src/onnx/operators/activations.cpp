#include "onnx/operators/activations.h"

#include <algorithm>

#include "onnx/operators/families.h"

namespace tenon::onnx {
namespace {

template <ScalarOp op>
Expr primitive(const Expr& x, double /*alpha*/, double /*beta*/) {
  return apply(op, x);
}

Expr softplus(const Expr& x) { return apply(ScalarOp::relu, x) + apply(ScalarOp::log1p, exp(-abs(x))); }
Expr elu(const Expr& x, double alpha) { return where(x < 0, (exp(x) - 1) * alpha, x); }
Expr hard_sigmoid(const Expr& x, double alpha, double beta) { return clamp(x * alpha + beta, 0, 1); }

constexpr Activation kActivations[] = {
    {"Affine", [](const Expr& x, double alpha, double beta) { return x * alpha + beta; }, 2, 1, 0},
    {"Celu",
     [](const Expr& x, double alpha, double) { return where(x < 0, (exp(x / alpha) - 1) * alpha, x); }, 1, 1},
    {"Clip", [](const Expr& x, double low, double high) { return clamp(x, low, high); }, 2},
    {"Elu", [](const Expr& x, double alpha, double) { return elu(x, alpha); }, 1, 1},
    {"HardSigmoid", hard_sigmoid, 2, 0.2, 0.5},
    {"HardSwish", [](const Expr& x, double, double) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }},
    {"LeakyRelu", [](const Expr& x, double alpha, double) { return where(x < 0, x * alpha, x); }, 1, 0.01},
    {"Mish", [](const Expr& x, double, double) { return x * tanh(softplus(x)); }},
    {"Relu", primitive<ScalarOp::relu>},
    {"ScaledTanh", [](const Expr& x, double alpha, double beta) { return tanh(x * beta) * alpha; }, 2, 1, 1},
    {"Selu", [](const Expr& x, double alpha, double gamma) { return elu(x, alpha) * gamma; }, 2,
     1.6732632423543772, 1.0507009873554805},
    {"Sigmoid", primitive<ScalarOp::sigmoid>},
    {"Softplus", [](const Expr& x, double, double) { return softplus(x); }},
    {"Softsign", [](const Expr& x, double, double) { return x / (abs(x) + 1); }},
    {"Swish", [](const Expr& x, double alpha, double) { return x * sigmoid(x * alpha); }, 1, 1},
    {"Tanh", primitive<ScalarOp::tanh>},
    {"ThresholdedRelu", [](const Expr& x, double alpha, double) { return where(x > alpha, x, 0); }, 1, 1},
};

Results activate(Call& call) {
  Activation activation = activation_named(call.node().op_type);
  activation.alpha = call.real("alpha", activation.alpha);
  activation.beta = call.real(call.has("gamma") ? "gamma" : "beta", activation.beta);
  return activation(call[0]);
}

Results gelu(Call& call) {
  return apply(call.choice("approximate", {"none", "tanh"}) == "tanh" ? ScalarOp::gelu_tanh : ScalarOp::gelu,
               call[0]);
}

Results parametric_relu(Call& call) {
  const Expr x = call[0];
  const bool is_per_channel = call.opset() < 7 && call.peek(1).rank() == 1 && x.rank() > 1;
  return where(x < 0, x * (is_per_channel ? call[1].along(1, x.rank()) : call[1]), x);
}

Results shrink(Call& call) {
  const Expr x = call[0].floating();
  const double limit = call.real("lambd", 0.5);
  const double bias = call.real("bias", 0);
  return where(x < -limit, x + bias, where(x > limit, x - bias, 0)).cast(call[0].type());
}

/// Before opset 13, these operators treat all the axes from `axis` on as one.
template <Expr (*function)(const Expr&, int)>
Results over_axis(Call& call) {
  const Expr x = call[0];
  if (call.opset() >= 13) return function(x, call.axis(x.rank(), -1));
  const int axis = call.axis(x.rank(), std::min(1, x.rank() - 1));
  return function(x.merge_axes(axis, x.rank() - axis), axis).reshape(x.shape());
}

Expr probabilities(const Expr& x, int axis) { return softmax(x, axis); }
Expr log_probabilities(const Expr& x, int axis) { return softmax(x, axis, true); }
Expr first_maximum(const Expr& x, int axis) {
  return equal(x.positions(axis), x.with(x.builder().arg_reduce(x.value(), {axis}))).cast(x.type());
}

constexpr Operator kOperators[] = {
    {"Celu", activate},
    {"Elu", activate},
    {"Gelu", gelu},
    {"HardSigmoid", activate},
    {"HardSwish", activate},
    {"Hardmax", over_axis<first_maximum>},
    {"LeakyRelu", activate},
    {"LogSoftmax", over_axis<log_probabilities>},
    {"Mish", activate},
    {"PRelu", parametric_relu},
    {"Relu", activate},
    {"Selu", activate},
    {"Shrink", shrink},
    {"Sigmoid", activate},
    {"Softmax", over_axis<probabilities>},
    {"Softplus", activate},
    {"Softsign", activate},
    {"Swish", activate},
    {"Tanh", activate},
    {"ThresholdedRelu", activate},
};

}  // namespace

Activation activation_named(std::string_view name) {
  const auto same_letter = [](char a, char b) { return (a | ' ') == (b | ' '); };
  for (const Activation& activation : kActivations) {
    if (std::ranges::equal(activation.name, name, same_letter)) return activation;
  }
  fail(Status::not_supported, "the activation '{}' is not supported", name);
}

OperatorFamily activations_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
