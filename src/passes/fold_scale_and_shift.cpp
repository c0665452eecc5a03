#include "passes/match.h"
#include "passes/products.h"
#include "passes/rules.h"

namespace tenon::passes {
namespace {

/// The operand as a vector, if it is a weight that varies only along the product's channels.
Value* channel_vector(Rewriter& rewriter, const Product& product, Value* operand) {
  Value* stored = unbroadcast(operand);
  const Extent& channels = product.shape[product.channel_axis()];
  const Extent& length = stored->shape[product.channel_axis()];
  if (!rewriter.is_weight(stored) || ir::product(stored->shape) != length || !channels.constant())
    return nullptr;
  return rewriter.broadcast(reshaped(rewriter, stored, {length}), {channels});
}

/// Applies the vector to the right factor, in the register type. False if it is not laid out by channels.
bool scale_weights(Rewriter& rewriter, Product& product, ScalarOp op, Value* vector) {
  Value* weights = product.right;
  const auto* transposed_conv = std::get_if<ConvTranspose>(&product.op);
  const bool is_conv = std::holds_alternative<Conv>(product.op);
  const bool is_plain = is_conv || (transposed_conv ? transposed_conv->groups == 1 : weights->rank() == 2);
  if (!is_plain || !rewriter.is_weight(weights)) return false;
  Shape shape(weights->rank(), 1);
  shape[is_conv ? 0 : 1] = vector->shape[0];
  product.right = rewriter.cast(
      rewriter.apply(op, {rewriter.cast(weights, vector->type), reshaped(rewriter, vector, shape)}),
      weights->type);
  return true;
}

}  // namespace

Value* fold_scale_and_shift(Rewriter& rewriter, Node& node) {
  const ScalarOp op = operation_of(node).value_or(ScalarOp::literal);
  const bool is_shift = op == ScalarOp::add || op == ScalarOp::sub;
  if (!is_shift && op != ScalarOp::mul && op != ScalarOp::div) return nullptr;
  const size_t sides = op == ScalarOp::add || op == ScalarOp::mul ? 2 : 1;
  for (size_t side = 0; side < sides; ++side) {
    const std::optional<ViewChain> chain = open_product(rewriter, node, side);
    // A scalar is free in the tail, while in 16-bit weights it could underflow.
    if (!chain || (!is_shift && uniform(node.inputs[1 - side]))) continue;
    if (node.is_pinned_fp32 && !chain->base->producer->is_pinned_fp32) continue;
    Product product(*chain->base->producer);
    Value* vector = channel_vector(rewriter, product, rewind(rewriter, *chain, node.inputs[1 - side]));
    if (!vector) continue;
    vector = rewriter.cast(vector, register_type(product.left->type));
    if (!is_shift && !scale_weights(rewriter, product, op, vector)) continue;
    if (product.bias) {
      product.bias = rewriter.apply(op, {product.bias, vector});
    } else if (is_shift) {
      product.bias = op == ScalarOp::add ? vector : rewriter.apply(ScalarOp::neg, {vector});
    }
    return replay(rewriter, *chain, product.build(rewriter));
  }
  return nullptr;
}

}  // namespace tenon::passes
