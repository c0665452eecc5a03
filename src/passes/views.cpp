#include "passes/views.h"

#include <numeric>

namespace tenon::passes {
namespace {

constexpr size_t kLongestChain = 8;

/// Axes of `from` that one stride spans merge into runs, which the axes of `to` must split without
/// straddling.
std::optional<Shape> reshape_strides(const Shape& from, const Shape& strides, const Shape& to) {
  struct Run {
    Extent extent;
    Extent stride;
  };
  std::vector<Run> runs;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) continue;
    if (!runs.empty() && runs.back().stride == strides[axis] * from[axis]) {
      runs.back() = {runs.back().extent * from[axis], strides[axis]};
    } else {
      runs.push_back({from[axis], strides[axis]});
    }
  }
  Shape result(to.size(), 0);
  Extent covered = 1;
  for (size_t axis = to.size(); axis-- > 0;) {
    if (to[axis] == 1) continue;
    if (runs.empty()) return std::nullopt;
    result[axis] = runs.back().stride * covered;
    covered = covered * to[axis];
    if (covered == runs.back().extent) {
      runs.pop_back();
      covered = 1;
    }
  }
  return runs.empty() ? std::optional(result) : std::nullopt;
}

/// Whether each extent of the input is 1 or the output's before the run.
bool is_fixed(const Node& broadcast) {
  const Shape& from = broadcast.inputs[0]->shape;
  return std::equal(from.begin(), from.end(), broadcast.output()->shape.begin(),
                    [](const Extent& a, const Extent& b) { return a == 1 || a == b; });
}

/// The order in which `strides` walk a dense array, outermost first.
std::optional<Axes> dense_order(const Shape& shape, const Shape& strides) {
  Axes moving;
  Extent expected = 1;
  const auto count =
      std::count_if(shape.begin(), shape.end(), [](const Extent& extent) { return extent != 1; });
  while (std::ssize(moving) < count) {
    size_t axis = 0;
    while (axis < shape.size() && (shape[axis] == 1 || strides[axis] != expected)) ++axis;
    if (axis == shape.size() || shape[axis] == 0) return std::nullopt;
    moving.push_back(static_cast<int>(axis));
    expected = expected * shape[axis];
  }
  // Axes of extent 1 stay where they are.
  Axes order = identity_order(static_cast<int>(shape.size()));
  for (int& axis : order) {
    if (shape[axis] == 1) continue;
    axis = moving.back();
    moving.pop_back();
  }
  return order;
}

/// The strides of a reshape of `view` within the view's input.
std::optional<Shape> strides_within(const Node& view, const Shape& shape) {
  const auto layout = through_view({0, dense_strides(view.inputs[0]->shape)}, view);
  return layout ? reshape_strides(view.output()->shape, layout->strides, shape) : std::nullopt;
}

Shape reordered(const Shape& shape, const Axes& order) {
  Shape result;
  for (const int axis : order) result.push_back(shape[axis]);
  return result;
}

}  // namespace

std::optional<Affine> through_view(const Affine& input, const Node& view) {
  const Shape& from = view.inputs[0]->shape;
  if (const auto* permute = view.as<Permute>())
    return Affine{input.offset, reordered(input.strides, permute->order)};
  if (view.as<Reshape>()) {
    const auto strides = reshape_strides(from, input.strides, view.output()->shape);
    return strides ? std::optional(Affine{input.offset, *strides}) : std::nullopt;
  }
  Affine result = input;
  const auto* slice = view.as<Slice>();
  for (size_t axis = 0; axis < from.size(); ++axis) {
    Extent& stride = result.strides[axis];
    if (slice) {
      result.offset = result.offset + stride * slice->starts[axis];
      stride = stride * slice->steps[axis];
    } else if (from[axis] != view.output()->shape[axis]) {
      stride = select(is_equal(from[axis], 1), 0, stride);
    }
  }
  return result;
}

bool is_strided(const Value* value) {
  const ViewChain chain = chain_of(const_cast<Value*>(value));
  std::optional<Affine> layout = Affine{0, dense_strides(chain.base->shape)};
  for (const Node* view : chain.views) {
    if (layout) layout = through_view(*layout, *view);
  }
  return layout.has_value();
}

ViewChain chain_of(Value* value) {
  ViewChain chain{value};
  while (is_view(chain.base->producer->op) && chain.views.size() < kLongestChain) {
    chain.views.insert(chain.views.begin(), chain.base->producer);
    chain.base = chain.base->producer->inputs[0];
  }
  return chain;
}

Value* unbroadcast(Value* value) {
  return value->producer->as<Broadcast>() ? value->producer->inputs[0] : value;
}

Value* rows_of(Value* x) {
  while (x->producer->as<Reshape>() && x->rank() > 0 && x->producer->inputs[0]->rank() > 0 &&
         x->producer->inputs[0]->shape.back() == x->shape.back()) {
    x = x->producer->inputs[0];
  }
  return x;
}

bool is_private(const Rewriter& rewriter, const ViewChain& chain, const Node& user) {
  const Value* end = chain.views.empty() ? chain.base : chain.views.back()->output();
  return rewriter.uses(end) == std::count(user.inputs.begin(), user.inputs.end(), end) &&
         std::all_of(chain.views.begin(), chain.views.end(),
                     [&](const Node* view) { return rewriter.uses(view->inputs[0]) == 1; });
}

std::optional<int> axis_before(const Node& view, int axis) {
  if (const auto* permute = view.as<Permute>()) return permute->order[axis];
  const Shape& from = view.inputs[0]->shape;
  const Shape& to = view.output()->shape;
  if (!view.as<Reshape>()) {
    const auto* slice = view.as<Slice>();
    const bool is_moved = slice && (slice->starts[axis] != 0 || slice->steps[axis] != 1);
    return from[axis] == to[axis] && !is_moved ? std::optional(axis) : std::nullopt;
  }
  const Extent outer = product(std::span(to).first(axis));
  for (size_t before = 0; before < from.size(); ++before) {
    if (from[before] == to[axis] && product(std::span(from).first(before)) == outer) return before;
  }
  return std::nullopt;
}

Value* reshaped(Builder& builder, Value* x, const Shape& shape) {
  if (x->shape == shape) return x;
  const Node& view = *x->producer;
  if (view.as<Reshape>()) return reshaped(builder, view.inputs[0], shape);
  const bool is_broadcast = view.as<Broadcast>() && is_fixed(view);
  const auto strides = is_broadcast || view.as<Permute>() ? strides_within(view, shape) : std::nullopt;
  if (strides && is_broadcast) {
    Shape small = shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if ((*strides)[axis] == 0) small[axis] = 1;
    }
    if (product(small) == product(view.inputs[0]->shape)) {
      return builder.broadcast(reshaped(builder, view.inputs[0], small), shape);
    }
  } else if (const auto order = strides ? dense_order(shape, *strides) : std::nullopt) {
    return permuted(builder, reshaped(builder, view.inputs[0], reordered(shape, *order)), inverse(*order));
  }
  return builder.reshape(x, shape);
}

Value* permuted(Builder& builder, Value* x, const Axes& order) {
  const Node& view = *x->producer;
  if (!view.as<Broadcast>()) return builder.permute(x, order);
  return builder.emit(Broadcast{}, {permuted(builder, view.inputs[0], order)}, x->type,
                      reordered(x->shape, order));
}

Value* sliced(Builder& builder, Value* x, const Slice& slice, const Shape& shape) {
  const Node& view = *x->producer;
  if (!view.as<Broadcast>() || !is_fixed(view)) return builder.slice(x, slice, shape);
  Slice inner = slice;
  Shape small = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (view.inputs[0]->shape[axis] != 1) continue;
    inner.starts[axis] = 0;
    inner.steps[axis] = small[axis] = 1;
  }
  return builder.broadcast(builder.slice(view.inputs[0], inner, small), shape);
}

Value* replay(Builder& builder, const ViewChain& chain, Value* x) {
  for (const Node* view : chain.views) {
    const Shape& shape = view->output()->shape;
    if (const auto* permute = view->as<Permute>()) {
      x = permuted(builder, x, permute->order);
    } else if (const auto* slice = view->as<Slice>()) {
      x = sliced(builder, x, *slice, shape);
    } else {
      x = view->as<Reshape>() ? reshaped(builder, x, shape) : builder.broadcast(x, shape);
    }
  }
  return x;
}

Value* rewind(Builder& builder, const ViewChain& chain, Value* x) {
  for (auto view = chain.views.rbegin(); view != chain.views.rend(); ++view) {
    const auto* permute = (*view)->as<Permute>();
    x = permute ? permuted(builder, x, inverse(permute->order))
                : reshaped(builder, x, (*view)->inputs[0]->shape);
  }
  return x;
}

Axes identity_order(int rank) {
  Axes order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Axes inverse(const Axes& order) {
  Axes result(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) result[order[axis]] = static_cast<int>(axis);
  return result;
}

Value* transposed(Builder& builder, Value* x) {
  Axes order = identity_order(x->rank());
  std::swap(order[x->rank() - 1], order[x->rank() - 2]);
  return permuted(builder, x, order);
}

}  // namespace tenon::passes
