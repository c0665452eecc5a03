#include "passes/rules.h"
#include "passes/views.h"

namespace tenon::passes {

Value* sink_reshapes(Rewriter& rewriter, Node& node) {
  if (!node.as<Pointwise>() || node.outputs.size() != 1) return nullptr;
  for (const Value* input : node.inputs) {
    if (!input->producer->as<Reshape>() || is_strided(input)) continue;
    const Shape& shape = input->producer->inputs[0]->shape;
    Values operands;
    for (Value* operand : node.inputs) operands.push_back(reshaped(rewriter, operand, shape));
    if (std::all_of(operands.begin(), operands.end(), is_strided)) {
      return rewriter.emit(node.op, operands, node.output()->type, shape);
    }
  }
  return nullptr;
}

}  // namespace tenon::passes
