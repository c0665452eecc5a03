#include "passes/rules.h"
#include "passes/separable.h"
#include "passes/views.h"

namespace tenon::passes {

Value* sink_broadcasts(Rewriter& rewriter, Node& node) {
  if (is_view(node.op) || node.outputs.size() != 1) return nullptr;
  const Shape& shape = node.output()->shape;
  Shape small = shape;
  Values inputs = node.inputs;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    // An empty gather must not read an index that may be bad.
    const auto axes = shape[axis] != 0 && shape[axis] != 1 ? separable_along(node, axis) : std::nullopt;
    bool repeats = axes.has_value();
    for (size_t i = 0; repeats && i < inputs.size(); ++i)
      repeats = !(*axes)[i] || unbroadcast(node.inputs[i])->shape[axis] == 1;
    if (!repeats) continue;

    small[axis] = 1;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!(*axes)[i]) continue;
      Shape once = inputs[i]->shape;
      once[axis] = 1;
      inputs[i] = rewriter.broadcast(unbroadcast(node.inputs[i]), once);
    }
  }
  if (small == shape) return nullptr;
  return rewriter.broadcast(rewriter.emit(node.op, std::move(inputs), node.output()->type, small), shape);
}

}  // namespace tenon::passes
