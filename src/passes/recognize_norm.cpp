#include <cmath>

#include "passes/match.h"
#include "passes/rules.h"

namespace tenon::passes {
namespace {

/// The Reduce that `value` is the mean of: a mean, or a sum over the number of elements.
const Node* as_mean(Value* value) {
  const Scaled scaled = as_scaled(*value->producer).value_or(Scaled{value});
  const Node* node = scaled.value->producer;
  const auto* reduce = node->as<Reduce>();
  if (!reduce) return nullptr;
  if (reduce->kind == Reduction::mean) return scaled.factor == 1 ? node : nullptr;
  Extent count = 1;
  for (const int axis : reduce->axes) count = count * node->inputs[0]->shape[axis];
  const double weight = static_cast<double>(count.constant().value_or(0)) * scaled.factor;
  return reduce->kind == Reduction::sum && std::abs(weight - 1) < 1e-7 ? node : nullptr;
}

/// What the node divides `node.inputs[side]` by, before it is broadcast.
Value* divisor_of(const Node& node, size_t side) {
  Value* other = unbroadcast(node.inputs[1 - side]);
  if (operation_of(node) == ScalarOp::div) return side == 0 ? other : nullptr;
  const Node* reciprocal = operation_of(node) == ScalarOp::mul ? made_by(other, ScalarOp::div) : nullptr;
  return reciprocal && uniform(reciprocal->inputs[0]) == 1 ? reciprocal->inputs[1] : nullptr;
}

/// Normalises over any axes, by moving them to the end.
Value* norm_over(Rewriter& rewriter, Value* x, const Axes& axes, double epsilon, bool centered) {
  Axes order = identity_order(x->rank());
  std::stable_partition(order.begin(), order.end(),
                        [&](int axis) { return !std::binary_search(axes.begin(), axes.end(), axis); });
  Value* result =
      rewriter.norm(permuted(rewriter, x, order), static_cast<int>(axes.size()), epsilon, centered);
  return permuted(rewriter, result, inverse(order));
}

}  // namespace

Value* recognize_norm(Rewriter& rewriter, Node& node) {
  if (!node.as<Pointwise>() || node.inputs.size() != 2) return nullptr;
  for (size_t side = 0; side < 2; ++side) {
    const Value* divisor = divisor_of(node, side);
    const Node* root = divisor ? made_by(divisor, ScalarOp::sqrt) : nullptr;
    if (!root) continue;
    const auto [variance, epsilon] =
        with_constant(root->inputs[0], ScalarOp::add).value_or(std::pair(root->inputs[0], 0.0));
    const Node* mean_square = as_mean(variance);
    const Node* square = mean_square ? made_by(mean_square->inputs[0], ScalarOp::mul) : nullptr;
    Value* x = node.inputs[side];
    if (!square || square->inputs != Values{x, x}) continue;

    const Axes& axes = mean_square->as<Reduce>()->axes;
    const Node* centering = made_by(x, ScalarOp::sub);
    const Node* mean = centering ? as_mean(unbroadcast(centering->inputs[1])) : nullptr;
    const bool is_centered =
        mean && mean->inputs[0] == centering->inputs[0] && mean->as<Reduce>()->axes == axes;
    return norm_over(rewriter, is_centered ? centering->inputs[0] : x, axes, epsilon, is_centered);
  }
  return nullptr;
}

}  // namespace tenon::passes
