#include "passes/match.h"
#include "passes/products.h"
#include "passes/rules.h"

namespace tenon::passes {

Value* fuse_residual(Rewriter& rewriter, Node& node) {
  if (operation_of(node) != ScalarOp::add) return nullptr;
  for (size_t side = 0; side < 2; ++side) {
    const std::optional<ViewChain> chain = open_product(rewriter, node, side);
    if (!chain || rewriter.is_weight(chain->base)) continue;
    if (node.is_pinned_fp32 && !chain->base->producer->is_pinned_fp32) continue;
    Product product(*chain->base->producer);
    product.residual = rewind(rewriter, *chain, node.inputs[1 - side]);
    // A residual must be laid out as the output is. What is unlikely to be is left for the tail.
    const ViewChain source = chain_of(product.residual);
    const bool is_image_input =
        !std::holds_alternative<MatMul>(product.op) && source.base->producer->as<Input>();
    if (!source.is_invertible() || source.has<Permute>() || is_image_input || rewriter.is_weight(source.base))
      continue;
    return replay(rewriter, *chain, product.build(rewriter));
  }
  return nullptr;
}

}  // namespace tenon::passes
