#include <limits>

#include "passes/match.h"
#include "passes/rules.h"

namespace tenon::passes {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Value* filled(Rewriter& rewriter, const Value* like, double number) {
  return rewriter.broadcast(rewriter.scalar(like->type, number), like->shape);
}

Value* expand_power(Rewriter& rewriter, Value* x, double exponent) {
  const auto reciprocal = [&](Value* y) {
    return rewriter.apply(ScalarOp::div, {filled(rewriter, y, 1), y});
  };
  if (exponent == 1) return x;
  if (exponent == 2) return rewriter.apply(ScalarOp::mul, {x, x});
  if (exponent == 3) return rewriter.apply(ScalarOp::mul, {expand_power(rewriter, x, 2), x});
  if (!is_floating(x->type)) return nullptr;
  if (exponent == 0.5) return rewriter.apply(ScalarOp::sqrt, {x});
  return exponent == -1 || exponent == -0.5 ? reciprocal(expand_power(rewriter, x, -exponent)) : nullptr;
}

/// `x op constant`, or the reverse unless `is_on_right`.
Value* simplify_with_constant(Rewriter& rewriter, ScalarOp op, Value* x, double constant, bool is_on_right) {
  const bool is_boolean = x->type == DataType::boolean;
  switch (op) {
    case ScalarOp::add: return constant == 0 ? x : nullptr;
    case ScalarOp::sub: return constant == 0 && is_on_right ? x : nullptr;
    case ScalarOp::div: return constant == 1 && is_on_right ? x : nullptr;
    case ScalarOp::pow: return is_on_right ? expand_power(rewriter, x, constant) : nullptr;
    case ScalarOp::min: return constant == kInfinity ? x : nullptr;
    case ScalarOp::mul:
      if (constant == 0 && !is_floating(x->type)) return filled(rewriter, x, 0);
      return constant == 1 ? x : nullptr;
    case ScalarOp::max:
      if (constant == 0 && is_floating(x->type)) return rewriter.apply(ScalarOp::relu, {x});
      return constant == -kInfinity ? x : nullptr;
    case ScalarOp::bit_and:
    case ScalarOp::bit_or:
      if (!is_boolean) return nullptr;
      return (constant != 0) == (op == ScalarOp::bit_and) ? x : filled(rewriter, x, constant);
    default: return nullptr;
  }
}

Value* decide_comparison(Rewriter& rewriter, ScalarOp op, const Node& node) {
  const auto left = affine_of(node.inputs[0]);
  const auto right = left ? affine_of(node.inputs[1]) : std::nullopt;
  if (!left || !right) return nullptr;
  const auto [low, high] = extremes(*left - *right, node.output()->shape);
  const int first_false = op == ScalarOp::less ? 0 : 1;
  const bool is_negative = is_less(high, op == ScalarOp::equal ? 0 : first_false) == 1;
  if (is_negative) return filled(rewriter, node.output(), op == ScalarOp::equal ? 0 : 1);
  return is_less(low, first_false) == 0 ? filled(rewriter, node.output(), 0) : nullptr;
}

Value* simplify_select(Rewriter& rewriter, const Values& operands) {
  if (const auto condition = uniform(operands[0])) return operands[*condition != 0 ? 1 : 2];
  if (operands[1] == operands[2]) return operands[1];
  const Node* negation = made_by(unbroadcast(operands[0]), ScalarOp::bit_not);
  if (!negation) return nullptr;
  return rewriter.apply(ScalarOp::select, {rewriter.broadcast(negation->inputs[0], operands[0]->shape),
                                           operands[2], operands[1]});
}

}  // namespace

Value* simplify_algebra(Rewriter& rewriter, Node& node) {
  const std::optional<ScalarOp> op = operation_of(node);
  if (!op) return nullptr;
  if (op == ScalarOp::select) return simplify_select(rewriter, node.inputs);
  if (op == ScalarOp::less || op == ScalarOp::less_equal || op == ScalarOp::equal) {
    return decide_comparison(rewriter, *op, node);
  }
  if (const Node* inner = made_by(node.inputs[0], *op); inner && arity(*op) == 1) {
    Value* x = inner->inputs[0];
    const bool is_round_trip =
        op == ScalarOp::cast && x->type == DataType::boolean && node.output()->type == x->type;
    if (is_round_trip || op == ScalarOp::neg || op == ScalarOp::bit_not) return x;
  }
  for (size_t side = 0; arity(*op) == 2 && side < 2; ++side) {
    const auto constant = uniform(node.inputs[side]);
    Value* result = constant
                        ? simplify_with_constant(rewriter, *op, node.inputs[1 - side], *constant, side == 1)
                        : nullptr;
    if (result) return result;
  }
  return nullptr;
}

}  // namespace tenon::passes
