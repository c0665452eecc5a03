#include "passes/rules.h"
#include "passes/views.h"

namespace tenon::passes {

Value* norm_as_copy(Rewriter& rewriter, Node& node) {
  if (!node.as<Reshape>() || is_strided(node.output())) return nullptr;
  const ViewChain chain = chain_of(node.inputs[0]);
  const Node& kernel = *chain.base->producer;
  const auto keeps_rows = [](const Node* view) {
    return axis_before(*view, view->output()->rank() - 1) == view->inputs[0]->rank() - 1;
  };
  if (!kernel.as<Norm>() || kernel.as<Norm>()->axis_count != 1 || chain.views.empty() ||
      !chain.is_invertible() || !is_private(rewriter, chain, node) ||
      !std::ranges::all_of(chain.views, keeps_rows)) {
    return nullptr;
  }
  Values inputs = kernel.inputs;
  for (Value*& input : inputs) input = replay(rewriter, chain, input);
  if (!std::ranges::all_of(inputs, is_strided)) return nullptr;
  return rewriter.emit(kernel.op, inputs, chain.base->type, node.inputs[0]->shape);
}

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
