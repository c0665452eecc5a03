#include "passes/rules.h"
#include "passes/views.h"

namespace tenon::passes {

Value* sink_broadcasts(Rewriter& rewriter, Node& node) {
  const auto* gather = node.as<Gather>();
  if ((!gather && !node.as<Pointwise>()) || node.outputs.size() != 1) return nullptr;
  const Shape& shape = node.output()->shape;
  const auto operands = std::span(node.inputs).subspan(gather ? 1 : 0);

  Shape small = shape;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const bool walks_data = gather && std::count(gather->sources.begin(), gather->sources.end(), axis) > 0;
    const auto repeats = [&](Value* operand) { return unbroadcast(operand)->shape[axis] == 1; };
    // An empty gather must not read an index that may be bad.
    if (!walks_data && shape[axis] != 0 && std::all_of(operands.begin(), operands.end(), repeats))
      small[axis] = 1;
  }
  if (small == shape) return nullptr;

  Values inputs(node.inputs.begin(), node.inputs.end() - std::ssize(operands));
  for (Value* operand : operands) inputs.push_back(rewriter.broadcast(unbroadcast(operand), small));
  return rewriter.broadcast(rewriter.emit(node.op, std::move(inputs), node.output()->type, small), shape);
}

}  // namespace tenon::passes
