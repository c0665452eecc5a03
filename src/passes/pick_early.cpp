#include "passes/products.h"
#include "passes/rules.h"
#include "passes/separable.h"

namespace tenon::passes {
namespace {

constexpr int kLongestWalk = 8;

/// At most one position of an axis.
struct Pick {
  Extent start;
  Extent count;
};

Value* slice_of(Rewriter& rewriter, Value* x, int axis, const Pick& pick) {
  Slice slice{Shape(x->rank(), 0), Shape(x->rank(), 1)};
  Shape shape = x->shape;
  slice.starts[axis] = pick.start;
  shape[axis] = pick.count;
  return sliced(rewriter, x, slice, shape);
}

/// That part of `x`, from a kernel that computes only it; null if there is none, or if more of `x` is read.
Value* computed_alone(Rewriter& rewriter, const Value* x, int axis, const Pick& pick, int depth) {
  Node node{x->producer->op, x->producer->inputs};
  if (rewriter.uses(x) != 1 || x->producer->outputs.size() != 1 || x->producer->row_ends ||
      rewriter.is_weight(x))
    return nullptr;
  std::optional<InputAxes> axes = separable_along(*x->producer, axis);
  if (auto* attention = std::get_if<Attention>(&node.op);
      attention && attention->causal_offset && axis == 2) {
    attention->causal_offset = *attention->causal_offset + pick.start;
    axes = {axis, std::nullopt, std::nullopt, axis};
  }
  if (!axes) return nullptr;

  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const std::optional<int> along = (*axes)[i];
    Value*& input = node.inputs[i];
    if (along && !is_view(node.op)) {
      input = slice_of(rewriter, input, *along, pick);
    } else if (along) {
      input = depth > 0 ? computed_alone(rewriter, input, *along, pick, depth - 1) : nullptr;
      if (!input) return nullptr;
    }
  }
  Shape shape = x->shape;
  shape[axis] = pick.count;
  return rewriter.emit(std::move(node.op), std::move(node.inputs), x->type, std::move(shape));
}

Value* pick_before_kernel(Rewriter& rewriter, Node& node) {
  const auto* slice = node.as<Slice>();
  for (int axis = 0; slice && axis < node.output()->rank(); ++axis) {
    const Pick pick{slice->starts[axis], node.output()->shape[axis]};
    if (pick.count.bounds().max != 1 || node.inputs[0]->shape[axis].bounds().max <= 1) continue;
    if (Value* part = computed_alone(rewriter, node.inputs[0], axis, pick, kLongestWalk)) {
      Slice rest = *slice;
      rest.starts[axis] = 0;
      rest.steps[axis] = 1;
      return sliced(rewriter, part, rest, node.output()->shape);
    }
  }
  return nullptr;
}

/// A tail reads a slice where it lies, and a residual would be copied.
Value* demote_sliced_residual(Rewriter& rewriter, Node& node) {
  if (!node.as<MatMul>() || node.outputs.size() != 1 || epilogue_of(node.op)->moments) return nullptr;
  Product product(node);
  if (!product.residual || chain_of(product.residual).is_invertible()) return nullptr;
  product.demote_residual();
  return product.build(rewriter);
}

}  // namespace

void pick_early(Graph& graph, const Options& options) {
  // Where two paths meet, as around a residual, their slices must become one before that can move on.
  constexpr int kMostRounds = 8;
  for (int round = 0; round < kMostRounds; ++round) {
    bool has_moved = false;
    sweep(graph, options, {[&](Rewriter& rewriter, Node& node) {
            Value* result = pick_before_kernel(rewriter, node);
            has_moved |= result != nullptr;
            return result;
          }});
    if (!has_moved && round == 0) return;
    if (!has_moved) break;
    sweep(graph, options, {share_common_nodes()});
  }
  sweep(graph, options, {demote_sliced_residual});
}

}  // namespace tenon::passes
