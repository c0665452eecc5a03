#include "ir/fold.h"
#include "passes/rules.h"

namespace tenon::passes {

Value* fold_constants(Rewriter& rewriter, Node& node) {
  if (node.inputs.empty() || node.as<Broadcast>()) return nullptr;
  std::optional<Tensor> tensor = fold_constant(node);
  return tensor ? rewriter.constant(std::move(*tensor)) : nullptr;
}

}  // namespace tenon::passes
