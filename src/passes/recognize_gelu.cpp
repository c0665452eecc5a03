#include <array>
#include <cmath>
#include <numbers>

#include "passes/match.h"
#include "passes/rules.h"

namespace tenon::passes {
namespace {

/// The coefficients of 1, x, x^2 and x^3, and then of each of these times the curve.
using Cubic = std::array<double, 8>;
constexpr size_t kCurve = 4;

std::optional<Cubic> multiply(const Cubic& a, const Cubic& b) {
  Cubic result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a.at(i) == 0 || b.at(j) == 0) continue;
      if (i + j >= result.size() || i % kCurve + j % kCurve >= kCurve) return std::nullopt;
      result.at(i + j) += a.at(i) * b.at(j);
    }
  }
  return result;
}

/// Multiplies out `value`, so that every order and grouping of the formula looks the same.
std::optional<Cubic> expand(Value* value, const Value* x, const Value* curve, int depth = 6) {
  if (value == x) return Cubic{0, 1};
  if (value == curve) return Cubic{0, 0, 0, 0, 1};
  if (const auto constant = uniform(value)) return Cubic{*constant};
  const Node& node = *value->producer;
  const std::optional<ScalarOp> op = operation_of(node);
  if (depth == 0 || (op != ScalarOp::add && op != ScalarOp::mul && op != ScalarOp::div)) return std::nullopt;
  std::optional<Cubic> left = expand(node.inputs[0], x, curve, depth - 1);
  const auto right = left ? expand(node.inputs[1], x, curve, depth - 1) : std::nullopt;
  if (!left || !right) return std::nullopt;
  if (op == ScalarOp::mul) return multiply(*left, *right);
  if (op == ScalarOp::div)
    return *right == Cubic{(*right)[0]} ? multiply(*left, {1 / (*right)[0]}) : std::nullopt;
  for (size_t i = 0; i < right->size(); ++i) left->at(i) += right->at(i);
  return left;
}

bool is_close(const std::optional<Cubic>& found, const Cubic& expected, DataType type) {
  // Constants are as good as their type; float64 must have them in full.
  const double tolerance = type == DataType::float64 ? 1e-14 : (type == DataType::float32 ? 1e-5 : 1e-2);
  return found && std::equal(expected.begin(), expected.end(), found->begin(),
                             [&](double a, double b) { return std::abs(a - b) <= tolerance * a; });
}

void collect_operands(Value* value, int depth, Values& found) {
  found.push_back(value);
  const std::optional<ScalarOp> op = operation_of(*value->producer);
  if (depth == 0 || (op != ScalarOp::add && op != ScalarOp::mul && op != ScalarOp::div)) return;
  for (Value* input : value->producer->inputs) collect_operands(input, depth - 1, found);
}

}  // namespace

Value* recognize_gelu(Rewriter& rewriter, Node& node) {
  if (!node.as<Pointwise>() || !is_floating(node.output()->type)) return nullptr;
  Values operands;
  collect_operands(node.output(), 3, operands);
  const DataType type = node.output()->type;
  const double slope = std::sqrt(2 / std::numbers::pi);
  for (const Value* curve : operands) {
    const bool is_erf = made_by(curve, ScalarOp::erf) != nullptr;
    if (!is_erf && !made_by(curve, ScalarOp::tanh)) continue;
    const Cubic argument = is_erf ? Cubic{0, 1 / std::numbers::sqrt2} : Cubic{0, slope, 0, slope * 0.044715};
    for (Value* x : operands) {
      if (is_close(expand(node.output(), x, curve), {0, 0.5, 0, 0, 0, 0.5}, type) &&
          is_close(expand(curve->producer->inputs[0], x, nullptr), argument, type)) {
        return rewriter.apply(is_erf ? ScalarOp::gelu : ScalarOp::gelu_tanh, {x});
      }
    }
  }
  return nullptr;
}

}  // namespace tenon::passes
