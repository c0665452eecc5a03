#include "passes/products.h"
#include "passes/rules.h"

namespace tenon::passes {

Value* reshape_matmul(Rewriter& rewriter, Node& node) {
  if (!node.as<Reshape>() || !node.inputs[0]->producer->as<MatMul>() || rewriter.uses(node.inputs[0]) != 1)
    return nullptr;
  Product product(*node.inputs[0]->producer);
  const Shape& shape = node.output()->shape;
  // Only rows that were flattened for it: with their axes back, more of the reader's operands can be views.
  if (product.right->rank() != 2 || product.residual || !product.extras.empty() ||
      product.shape.size() != 2 || shape.size() <= 2 || shape.back() != product.shape.back()) {
    return nullptr;
  }
  Shape rows = product.shape = shape;
  rows.back() = product.left->shape.back();
  product.left = reshaped(rewriter, product.left, rows);
  return product.build(rewriter);
}

}  // namespace tenon::passes
