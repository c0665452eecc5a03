#include "passes/separable.h"

#include "passes/views.h"

namespace tenon::passes {
namespace {

bool contains(const Axes& axes, int axis) { return std::ranges::count(axes, axis) > 0; }

/// Whether a node whose inputs all have its output's rank works along the axis.
bool mixes(const Node& node, int axis) {
  if (const auto* norm = node.as<Norm>()) return axis >= node.output()->rank() - norm->axis_count;
  if (const auto* reduce = node.as<Reduce>()) return contains(reduce->axes, axis);
  if (const auto* concat = node.as<Concat>()) return concat->axis == axis;
  if (const auto* scan = node.as<Scan>()) return scan->axis == axis;
  if (const auto* softmax = node.as<Softmax>()) return softmax->axis == axis;
  if (node.as<Attention>()) return axis != 0;
  return !node.as<Pointwise>();
}

}  // namespace

std::optional<InputAxes> separable_along(const Node& node, int axis) {
  InputAxes axes(node.inputs.size(), axis);
  if (is_view(node.op)) {
    axes[0] = axis_before(node, axis);
    if (!axes[0]) return std::nullopt;
  } else if (const auto* matmul = node.as<MatMul>()) {
    if (node.inputs[1]->rank() != 2 || axis + 1 == node.output()->rank()) return std::nullopt;
    axes[1].reset();
    if (matmul->epilogue.has_bias) axes[matmul->epilogue.bias_input()].reset();
  } else if (const auto* gather = node.as<Gather>()) {
    if (contains(gather->sources, axis)) return std::nullopt;
    axes[0].reset();
  } else if (const auto* attention = node.as<Attention>(); attention && axis == 2) {
    if (attention->causal_offset) return std::nullopt;
    axes[1] = axes[2] = std::nullopt;
  } else if (mixes(node, axis)) {
    return std::nullopt;
  }
  return axes;
}

}  // namespace tenon::passes
