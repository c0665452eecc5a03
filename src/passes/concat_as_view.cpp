#include "passes/match.h"
#include "passes/rules.h"

namespace tenon::passes {
namespace {

/// A part as a sign times a run of one axis of `whole`.
struct Half {
  Value* whole = nullptr;
  Extent start;
  double sign = 1;
};

Half half_of(Value* part, int axis) {
  const Node* negation = made_by(part, ScalarOp::neg);
  Half half{negation ? negation->inputs[0] : part, 0, negation ? -1.0 : 1.0};
  const Node& view = *half.whole->producer;
  const auto* slice = view.as<Slice>();
  if (!slice) return half;
  Shape starts(part->rank(), 0);
  Shape shape = view.inputs[0]->shape;
  starts[axis] = slice->starts[axis];
  shape[axis] = part->shape[axis];
  const bool is_run =
      slice->starts == starts && slice->steps == Shape(part->rank(), 1) && shape == part->shape;
  return is_run ? Half{view.inputs[0], starts[axis], half.sign} : half;
}

}  // namespace

Value* concat_as_view(Rewriter& rewriter, Node& node) {
  const auto* concat = node.as<Concat>();
  if (!concat || node.inputs.size() != 2 || node.inputs[0]->shape != node.inputs[1]->shape) return nullptr;
  const int axis = concat->axis;
  const Half first = half_of(node.inputs[0], axis);
  const Half second = half_of(node.inputs[1], axis);
  const Extent length = node.inputs[0]->shape[axis];
  const Extent gap = second.start - first.start;
  const DataType type = node.output()->type;
  if (first.whole != second.whole || !is_floating(type) || (gap != 0 && gap != length && gap != -length))
    return nullptr;

  Shape pair = node.inputs[0]->shape;
  pair.insert(pair.begin() + axis, gap == 0 ? 1 : 2);
  const bool is_reversed = gap != 0 && gap == -length;
  Value* run =
      rewriter.slice(first.whole, axis, is_reversed ? second.start : first.start, length * pair[axis]);
  Value* halves = reshaped(rewriter, run, pair);
  if (is_reversed) halves = rewriter.slice(halves, axis, 1, 2, -1);
  pair[axis] = 2;
  halves = rewriter.broadcast(halves, pair);
  if (first.sign == 1 && second.sign == 1) return halves;

  Dims sign_dims(pair.size(), 1);
  sign_dims[axis] = 2;
  Value* signs = rewriter.constant(Tensor::of(sign_dims, std::vector{first.sign, second.sign}));
  return rewriter.apply(ScalarOp::mul, {halves, rewriter.cast(signs, type)});
}

}  // namespace tenon::passes
