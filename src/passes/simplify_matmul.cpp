#include "passes/rules.h"
#include "passes/views.h"

namespace tenon::passes {

Value* simplify_matmul(Rewriter& rewriter, Node& node) {
  if (!node.as<MatMul>() || node.inputs.size() != 2) return nullptr;
  Value* left = node.inputs[0];
  Value* right = node.inputs[1];
  if (left->shape.back() == 1 && left->type == node.output()->type)
    return rewriter.apply(ScalarOp::mul, {left, right});

  Value* stored = unbroadcast(right);
  const auto matrix = stored->shape.end() - 2;
  // A lone batch of activations is left for attention to match.
  const bool is_shared =
      product({stored->shape.begin(), matrix}) == 1 && (stored != right || rewriter.is_weight(right));
  if (right->rank() == 2 || !is_shared) return nullptr;
  return rewriter.matmul(left, rewriter.broadcast(reshaped(rewriter, stored, {matrix, matrix + 2}),
                                                  {right->shape.end() - 2, right->shape.end()}));
}

}  // namespace tenon::passes
