#include "passes/rules.h"

namespace tenon::passes {

Value* inline_shape_inputs(Rewriter& rewriter, Node& node) {
  if (!node.as<Input>() || rewriter.uses(node.output()) == 0) return nullptr;
  const Value* input = node.output();
  const auto elements = rewriter.known_extents(input);
  if (!elements) return nullptr;
  return rewriter.cast(rewriter.from_extents(*elements, evaluate(input->shape, {})), input->type);
}

}  // namespace tenon::passes
