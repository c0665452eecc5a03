#include "passes/rules.h"
#include "passes/views.h"

namespace tenon::passes {
namespace {

Value* slice_of_part(Rewriter& rewriter, const Node& node, const Node& concat) {
  const int axis = concat.as<Concat>()->axis;
  Slice slice = *node.as<Slice>();
  const Shape& shape = node.output()->shape;
  if (slice.steps[axis].bounds().min < 1) return nullptr;
  for (Value* part : concat.inputs) {
    Extent& first = slice.starts[axis];
    const Extent last = first + slice.steps[axis] * (shape[axis] - 1);
    if (is_less(first, 0) != 0) break;
    if (is_less(last, part->shape[axis]) == 1) return sliced(rewriter, part, slice, shape);
    first = first - part->shape[axis];
  }
  return nullptr;
}

/// One slice in place of two that meet along the axis.
Value* joined(Rewriter& rewriter, const Value* first, const Value* second, int axis) {
  const auto* slice = first->producer->as<Slice>();
  const auto* next = second->producer->as<Slice>();
  if (!slice || !next || first->producer->inputs != second->producer->inputs) return nullptr;
  Shape starts = slice->starts;
  starts[axis] = starts[axis] + first->shape[axis] * slice->steps[axis];
  if (next->starts != starts || next->steps != slice->steps) return nullptr;
  Shape shape = first->shape;
  shape[axis] = shape[axis] + second->shape[axis];
  return rewriter.slice(first->producer->inputs[0], *slice, shape);
}

Value* join_neighbours(Rewriter& rewriter, const Node& node, int axis) {
  Values parts;
  for (Value* part : node.inputs) {
    Value* both = parts.empty() ? nullptr : joined(rewriter, parts.back(), part, axis);
    if (both) parts.pop_back();
    parts.push_back(both ? both : part);
  }
  return parts.size() < node.inputs.size() ? rewriter.concat(parts, axis) : nullptr;
}

}  // namespace

Value* simplify_views(Rewriter& rewriter, Node& node) {
  if (const auto* concat = node.as<Concat>()) return join_neighbours(rewriter, node, concat->axis);
  if (!is_view(node.op)) return nullptr;
  Value* input = node.inputs[0];
  const Node& producer = *input->producer;
  if (node.as<Slice>() && producer.as<Concat>()) return slice_of_part(rewriter, node, producer);
  if (!is_view(producer.op)) return nullptr;
  Value* result = replay(rewriter, {input, {&node}}, input);
  const Node& rebuilt = *result->producer;
  const bool is_unchanged = rebuilt.op.index() == node.op.index() && rebuilt.inputs[0] == input;
  return is_unchanged ? nullptr : result;
}

}  // namespace tenon::passes
