#include "passes/match.h"
#include "passes/products.h"
#include "passes/rules.h"

namespace tenon::passes {

Value* distribute_matmul(Rewriter& rewriter, Node& node) {
  const Node* sum = node.as<MatMul>() ? made_by(node.inputs[0], ScalarOp::add) : nullptr;
  if (!sum) return nullptr;
  Product product(node);
  if (product.type != DataType::float32 || product.right->rank() != 2 || !rewriter.is_weight(product.right) ||
      product.residual || !product.tail.empty()) {
    return nullptr;
  }
  for (size_t side = 0; side < 2; ++side) {
    Value* x = sum->inputs[side];
    Value* table = unbroadcast(sum->inputs[1 - side]);
    const Extent& depth = x->shape.back();
    const bool is_table = table->shape.back() == depth && ir::product(table->shape) != depth;
    if (!is_table || !rewriter.is_weight(table) || rewriter.is_weight(x) || rewriter.uses(x) < 2) continue;
    product.left = x;
    product.tail = addition_tail();
    product.extras = {rewriter.broadcast(rewriter.matmul(table, product.right), product.shape)};
    return product.build(rewriter);
  }
  return nullptr;
}

}  // namespace tenon::passes
