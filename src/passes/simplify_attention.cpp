#include <cmath>

#include "passes/causal_mask.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace tenon::passes {
namespace {

bool absorb_scale(Rewriter& rewriter, Value*& operand, double& scale) {
  const ViewChain chain = chain_of(operand);
  const std::optional<Scaled> scaled = as_scaled(*chain.base->producer);
  if (!scaled || !(scaled->factor > 0) || !std::isnormal(static_cast<float>(scale * scaled->factor)))
    return false;
  operand = replay(rewriter, chain, scaled->value);
  scale *= scaled->factor;
  return true;
}

/// The distinct heads, where each is repeated for the query heads that share it.
Value* distinct_heads(Rewriter& rewriter, Value* x) {
  Shape shape = x->shape;
  if (shape[1] != 1 && unbroadcast(x)->shape[1] == 1) {
    shape[1] = 1;
    return rewriter.broadcast(unbroadcast(x), shape);
  }
  if (!x->producer->as<Reshape>()) return x;
  Value* repeated = x->producer->inputs[0];
  const Shape& split = repeated->shape;
  const Shape& stored = unbroadcast(repeated)->shape;
  if (split.size() != 5 || split[2] == 1 ||
      split != Shape{shape[0], split[1], split[2], shape[2], shape[3]} ||
      stored != Shape{shape[0], split[1], 1, shape[2], shape[3]}) {
    return x;
  }
  shape[1] = split[1];
  return reshaped(rewriter, unbroadcast(repeated), shape);
}

}  // namespace

Value* simplify_attention(Rewriter& rewriter, Node& node) {
  if (!node.as<Attention>()) return nullptr;
  Attention op = *node.as<Attention>();
  Value* query = node.inputs[0];
  Value* key = node.inputs[1];
  Value* value = node.inputs[2];
  Value* mask = node.inputs.size() > 3 ? node.inputs[3] : nullptr;

  if (!absorb_scale(rewriter, query, op.scale) && !absorb_scale(rewriter, key, op.scale)) {
    Value* key_heads = distinct_heads(rewriter, key);
    Value* value_heads = distinct_heads(rewriter, value);
    if (key_heads != key && key_heads->shape[1] == value_heads->shape[1]) {
      key = key_heads;
      value = value_heads;
    } else if (mask && uniform(mask, Search::arrays) == 0) {
      mask = nullptr;
    } else if (const auto causal =
                   mask && !op.causal_offset ? split_causal_mask(rewriter, mask) : std::nullopt) {
      op.causal_offset = causal->offset;
      mask = causal->rest;
    } else {
      return nullptr;
    }
  }
  return rewriter.attention(query, key, value, mask, op);
}

}  // namespace tenon::passes
